"""Training a shape model, choosing frames to label, and exporting and checking labels."""
