"""Match scores over time and lag, and from them offset, drift, steps and speakers."""
