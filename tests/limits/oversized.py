"""Input past each stated limit: how it is made, the command that gets it, and the refusal."""

import os
import struct
import zipfile
import zlib

import av
import cv2
import numpy as np

from haulcam import keys
from haulcam.files import MB
from haulcam.unit import Unit
from tests.trainer import label_files

TRACK = "--fps", "15", "--size", "640x360"


def sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, size)
    return path


def zeros(megabytes):
    """A zlib stream, made of one megabyte's bytes repeated, that never says it has ended."""
    packer = zlib.compressobj()
    first, other = (packer.compress(bytes(MB)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + other * (megabytes - 1)


def png_bomb(path):
    """900 megapixels of black."""
    chunks = b"IHDR" + struct.pack(">IIB4x", 30_000, 30_000, 8), b"IDAT" + zeros(860), b"IEND"
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def jpeg_bomb(path):
    """A progressive JPEG that claims 3,600 megapixels, which its decoder would keep all of."""
    content = cv2.imencode(".jpg", np.zeros((8, 8), np.uint8), [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])[1]
    start, _, rest = content.tobytes().partition(b"\xff\xc2")
    path.write_bytes(start + b"\xff\xc2" + rest[:3] + struct.pack(">HH", 60_000, 60_000) + rest[7:])
    return path


def zip_of(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def picture_as_png(folder):
    return ["detect", png_bomb(folder / "a.png")], "over 250 megapixels"


def picture_as_jpeg(folder):
    return ["detect", jpeg_bomb(folder / "a.jpg")], "over 250 megapixels"


def picture_file(folder):
    return ["detect", sparse(folder / "a.tif", 2000 * MB)], "larger than 1024 MB"


def picture_in_a_data_set(folder):
    label_files.labelimg(folder, label_files.SHOTS)
    jpeg_bomb(folder / "train/a.jpg")
    return ["data", "check", folder], "over 250 megapixels"


def picture_as_a_video(folder):
    return ["count", png_bomb(folder / "a.mp4")], "not a video"


def video_frame(folder):
    with av.open(folder / "a.avi", "w") as container:
        stream = container.add_stream("mjpeg", rate=1, width=7000, height=6000, pix_fmt="yuvj420p")
        packet = av.Packet(jpeg_bomb(folder / "a.jpg").read_bytes().replace(b"\xea`", b"\x3a\x98"))
        packet.stream, packet.pts, packet.dts = stream, 0, 0
        container.mux(packet)
    return ["count", folder / "a.avi"], "larger than 40 megapixels"


def bundle_file(folder):
    return ["model", "show", sparse(folder / "a.haulcam", 2000 * MB)], "larger than 128 MB"


def bundle_unpacked(folder):
    path = zip_of(folder / "a.haulcam", {"manifest.json": bytes(129 * MB)})
    return ["model", "show", path], "unpacks to more than 128 MB"


def bundle_manifest(folder):
    path = zip_of(folder / "a.haulcam", {"manifest.json": b"[" + b"[]," * 10 * MB})
    return ["model", "show", path], "larger than 1 MB"


def bundle_members(folder):
    path = zip_of(folder / "a.haulcam", dict.fromkeys(map(str, range(1001)), b""))
    return ["model", "show", path], "more than 1000 members"


def card(folder):
    keys.trust(Unit.create(folder / "unit"), keys.make_owner_keys(folder))
    sparse(folder / "stick/haulcam/card.json", 2000 * MB)
    return ["update", folder / "stick", "--data", folder / "unit"], "larger than 1 MB"


def settings_file(folder):
    sparse(Unit.create(folder).settings_path, 2000 * MB)
    return ["model", "show", "--data", folder], "larger than 256 KB"


def settings_key(folder):
    Unit.create(folder).settings_path.write_text("a." * 100_000 + "a = 1")
    return ["model", "show", "--data", folder], "nested more than 20 deep"


def settings_value(folder):
    Unit.create(folder).settings_path.write_text("a = " + "[" * 100_000)
    return ["model", "show", "--data", folder], "nested more than 20 deep"


def label_file(folder):
    label_files.coco(folder, label_files.SHOTS)
    os.truncate(folder / "annotations/instances_test2017.json", 2000 * MB)
    return ["evaluate", "crustaceans", folder], "larger than 256 MB"


def mot_file(folder):
    return ["track", sparse(folder / "det.txt", 2000 * MB), *TRACK], "larger than 256 MB"


def mot_frame(folder):
    (folder / "det.txt").write_text("1,-1,5,5,9,9,0.9\n" * 100_000)
    return ["track", folder / "det.txt", *TRACK], "line 2001: more than 2000 boxes"


CASES = [
    *(picture_as_png, picture_as_jpeg, picture_file, picture_in_a_data_set, picture_as_a_video),
    *(video_frame, bundle_file, bundle_unpacked, bundle_manifest, bundle_members, card),
    *(settings_file, settings_key, settings_value, label_file, mot_file, mot_frame),
]
