"""`podtailor test`."""
