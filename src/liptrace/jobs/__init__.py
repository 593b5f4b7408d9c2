"""The public functions that take a path. They only wire the layers above together."""
