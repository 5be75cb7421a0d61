"""Buckets, windows, devices, caches and every workaround for XLA: all that is impure."""
