"""The topic under which writes to threads, their posts and their joins are counted."""

THREADS = "threads"
