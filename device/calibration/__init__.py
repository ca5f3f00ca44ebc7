"""From pixels to millimetres: the marker board, fitting a calibration, and using one."""
