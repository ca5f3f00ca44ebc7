"""Training and scoring the second stages: keypoints, outlines and attributes."""
