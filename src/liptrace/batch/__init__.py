"""A worker pool for any job: guarded child processes, on this machine or through Dask."""

DEFAULT_TIMEOUT_S = 120.0
