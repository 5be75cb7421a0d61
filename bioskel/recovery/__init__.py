"""Runs the recovery of `kinematics` on recordings, one by one or as views of one take."""
