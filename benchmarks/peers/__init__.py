"""The other tools' side of the benchmarks. It runs in their environment, without liptrace."""
