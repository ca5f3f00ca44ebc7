"""The networks. Each takes RGB values from 0 to 255, and a detector gives `boxes` and `scores`."""
