"""`podtailor catalog`."""
