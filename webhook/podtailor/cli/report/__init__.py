"""`podtailor report`."""
