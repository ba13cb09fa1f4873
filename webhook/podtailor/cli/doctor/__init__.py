"""`podtailor doctor`: checks an installation from the outside."""
