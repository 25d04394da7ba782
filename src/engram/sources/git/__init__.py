"""Reads a git repository through the git program."""
