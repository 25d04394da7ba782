"""Readers that turn outside material into plain records. They store nothing and change nothing."""
