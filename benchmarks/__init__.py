"""Measures the figures of docs/benchmarks.md. Each section of that page has a module here."""
