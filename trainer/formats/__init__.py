"""Reading labelled pictures, in whichever format a tool saved them."""

from trainer.formats.yolo import read_yolo as read_dataset

__all__ = ["read_dataset"]
