"""Ways to reach the catalogue. They hold no logic."""
