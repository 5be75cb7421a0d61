"""Banded solves, averages and chains of states along time."""
