"""Media builders and reference measures that tests, benchmarks and training share."""
