"""What the project decided, why, and which docs missed it."""
