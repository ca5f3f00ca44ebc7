from tests.fleet.shores import any_store, broker, postgresql, store

__all__ = ["any_store", "broker", "postgresql", "store"]
