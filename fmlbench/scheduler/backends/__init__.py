"""Where runs take place: processes on this machine, or a Ray cluster."""
