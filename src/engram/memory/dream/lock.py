"""One dream at a time in a store. The lock lies beside the store, where every run looks whatever its settings."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from engram.core.errors import EngramError
from engram.store.database import Store

# Long enough to outwait `is_dreaming`, which holds the lock for an instant.
_WAIT_SECONDS = 0.3


class AlreadyDreaming(EngramError):
    pass


@contextmanager
def dreaming(store: Store) -> Iterator[None]:
    try:
        held = _lock(store).acquire(_WAIT_SECONDS)
    except Timeout:
        raise AlreadyDreaming(f"another dream is running on {store.path}: wait for it to end") from None
    with held:
        yield


def is_dreaming(store: Store) -> bool:
    try:
        with _lock(store).acquire(0):
            return False
    except Timeout:
        return True
    except OSError:
        return False


def _lock(store: Store) -> FileLock:
    return FileLock(f"{store.path.resolve()}.lock", mode=0o600)
