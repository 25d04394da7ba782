"""The catalogue of tools, and the work that spans subjects."""
