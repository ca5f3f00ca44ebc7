"""From a trained network to a checked int8 bundle."""
