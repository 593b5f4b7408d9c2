"""Phonetics: the opening and closing gestures of the lips, and tables over many recordings."""
