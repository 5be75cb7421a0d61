"""Turns recordings into the inputs of `encoders`, and those into images."""
