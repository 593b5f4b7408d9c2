"""Landmark labels in the formats of labelling tools."""
