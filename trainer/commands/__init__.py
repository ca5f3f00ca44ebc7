"""The commands of the model trainer."""
