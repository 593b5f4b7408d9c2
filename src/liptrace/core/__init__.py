"""Value types, the clock, errors, saving, weights and the thread budget."""
