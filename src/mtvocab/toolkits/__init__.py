"""The toolkits that a vocabulary goes to and comes from, one module or folder each.

Start at `exchange.py`, which lists them and runs every export and import.
"""
