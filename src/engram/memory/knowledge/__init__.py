"""Memories as knowledge: how they merge, clash, fade and link to the things that they name."""
