"""`liptrace corpus`: a folder of recordings into mouth crops, manifests and a table."""
