"""Checks whole deliveries: pass or fail for each file, reports, and timelines for editors."""
