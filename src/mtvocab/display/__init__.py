"""Tables, plots and pages. They take plain data, and compute none."""
