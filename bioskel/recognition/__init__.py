"""Trains, evaluates and applies action classifiers."""
