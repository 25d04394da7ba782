"""The geometry of drawings, which templates turn into SVG."""
