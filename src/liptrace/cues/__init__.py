"""Lips from sound alone: continuous shapes, and mouth cues for animators."""
