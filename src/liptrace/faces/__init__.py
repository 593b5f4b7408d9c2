"""Face detection, landmark models and tracking."""
