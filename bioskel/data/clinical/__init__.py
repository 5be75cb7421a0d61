"""Clinical angles: the recovered motion stood upright, and read from the tracker's zero."""
