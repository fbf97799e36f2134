"""Reads and writes other people's file formats. Nothing here knows a toolkit."""
