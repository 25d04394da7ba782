"""Readers of coding agents' transcripts. A format is one module, listed in `reading.FORMATS`."""
