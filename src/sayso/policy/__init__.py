"""Whether a call runs, asks or is denied."""
