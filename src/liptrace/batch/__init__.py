"""Many files: caching, executors and resuming."""
