"""What a distance and a center are."""
