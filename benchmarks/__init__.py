"""Measurements, run as ``python -m benchmarks.<name>`` from the top of the checkout."""
