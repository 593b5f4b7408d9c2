"""Sound and lip features, on one clock."""
