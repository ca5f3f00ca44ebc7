"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's stubs do not keep element types, so these aliases inform readers, not the checker.
Pixels = NDArray[Any]
"""uint8, (height, width) or (height, width, channels). Colour is RGB unless a name says not."""
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]

Size = tuple[int, int]
"""Width and height in pixels."""
