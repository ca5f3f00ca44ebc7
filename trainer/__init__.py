"""From labelled pictures to a trained network, and scores for the result."""
