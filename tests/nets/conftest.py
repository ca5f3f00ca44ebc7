from tests.device.conftest import film, scene
from tests.fleet.shores import store

__all__ = ["film", "scene", "store"]
