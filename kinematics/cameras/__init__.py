"""Several cameras' recordings of one take, with no calibration and no shared clock."""
