"""Live cameras: the Pi's own, USB and network."""
