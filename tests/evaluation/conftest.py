from tests.support.busy_shop import busy_shop

__all__ = ["busy_shop"]
