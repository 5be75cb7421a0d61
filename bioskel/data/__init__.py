"""Recordings, recovered motion, and what each really measured. Nothing here reads a file."""
