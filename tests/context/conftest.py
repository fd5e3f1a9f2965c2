from tests.support.operators import admin

__all__ = ["admin"]
