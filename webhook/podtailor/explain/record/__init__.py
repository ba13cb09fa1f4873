"""Reads the `podtailor.io/applied` record of a stored pod, to explain or undo its changes."""
