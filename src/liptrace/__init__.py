"""Lip tracks, lip features and lip sync from talking video."""
