from tests.appliance.units import keys, unit
from tests.device.conftest import film, scene, video
from tests.fleet.shores import any_store, broker, postgresql, store

__all__ = ["any_store", "broker", "film", "keys", "postgresql", "scene", "store", "unit", "video"]
