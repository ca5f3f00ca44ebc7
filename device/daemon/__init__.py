"""The counting service: what surrounds the pipeline on a unit."""
