"""Where the animal is within its picture, kept inside the JPEG so that the two never part."""

import re
import struct

from haulcam.live import Box

COMMENT = b"\xff\xfe"
_BOX = re.compile(rb"haulcam box 1:((?: [01]\.\d{4}){4})")


def with_box(jpeg: bytes, box: Box) -> bytes:
    """Add a comment after the first segment, which JFIF wants to be its own."""
    text = b"haulcam box 1: %.4f %.4f %.4f %.4f" % box
    end = 4 + struct.unpack_from(">H", jpeg, 4)[0]
    return jpeg[:end] + COMMENT + struct.pack(">H", 2 + len(text)) + text + jpeg[end:]


def box_of(jpeg: bytes) -> Box | None:
    if not (match := _BOX.search(jpeg, 0, 256)):
        return None
    left, top, right, bottom = map(float, match[1].split())
    return (left, top, right, bottom) if left < right and top < bottom else None
