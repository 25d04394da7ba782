"""Cuts long text into chunks that the embedder reads whole and that are worth showing alone."""

# About 200 tokens.
CHUNK_LENGTH = 800

_BREAKS = ("\n\n", "\n", ". ", "。", " ")


def split(text: str, length: int = CHUNK_LENGTH) -> list[str]:
    """Pieces of at most `length` characters, cut at the largest break in the second half of each."""
    pieces = []
    start = 0
    while len(text) - start > length:
        # What is left is shared evenly between the last two, so that no scrap stands alone.
        room = min(length, (len(text) - start) * 2 // 3)
        ends = ((text.rfind(mark, start + room // 2, start + room), len(mark)) for mark in _BREAKS)
        end = next((place + width for place, width in ends if place >= 0), start + room)
        pieces.append(text[start:end])
        start = end
    return [stripped for piece in (*pieces, text[start:]) if (stripped := piece.strip())]
