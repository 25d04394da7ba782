"""The base that every subject builds on: people, changes, files and modules."""
