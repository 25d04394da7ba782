def is_passing(text: str) -> bool:
    return False
