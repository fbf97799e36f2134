"""Draws tables, plots and pages. It takes plain data, and computes none."""
