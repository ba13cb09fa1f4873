"""Reads the `podtailor.io/*` annotations, in which a task's author asks for changes."""
