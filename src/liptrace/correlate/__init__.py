"""Correlation analysis: arrays in, arrays out."""
