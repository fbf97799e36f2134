"""The suites, by subject. Each is a function of a `Bench` that prints its tables."""
