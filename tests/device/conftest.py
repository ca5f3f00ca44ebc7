import pytest

from device.video_writer import VideoWriter
from tests.device.scenes import lying, table_with


@pytest.fixture(scope="session")
def scene():
    """A crab, a lobster and a crab, one after another."""
    kinds = ["crab", "lobster", "crab"]
    animals = [lying(kind, 1 + 4 * n, 4 + 4 * n, seed=n) for n, kind in enumerate(kinds)]
    return table_with(*animals, duration_s=14, fps=15)


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    def write(frames, name="film.mp4"):
        frames = list(frames)
        path = tmp_path_factory.mktemp("film") / name
        with VideoWriter(path, frames[0].size, 15) as writer:
            for frame in frames:
                writer.write(frame.pixels, frame.time_s - frames[0].time_s)
        return path

    return write


@pytest.fixture(scope="session")
def video(scene, film):
    return film(scene)
