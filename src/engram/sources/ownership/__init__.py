"""Readers of the files that say who may approve."""
