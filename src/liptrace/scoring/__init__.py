"""The lip-sync quality score, and the comparison of methods by it."""
