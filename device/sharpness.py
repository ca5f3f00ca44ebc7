"""How sharp a picture is, for choosing among frames of one scene."""

import cv2

from haulcam.arrays import Pixels


def sharpness(grey: Pixels) -> float:
    """The spread of the Laplacian. Only comparable between similar pictures of one scale."""
    return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item())
