"""The running process: its console, stopping cleanly, and the other hosts of a cluster."""
