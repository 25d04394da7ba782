"""Readers of design proposals."""
