"""Hides who people are behind stable aliases."""
