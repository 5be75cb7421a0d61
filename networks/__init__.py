"""Classifiers and their training. Import the module that you need: Flax is slow to load."""
