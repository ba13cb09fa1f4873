"""`podtailor-flyte recover`: launch a failed execution or run again, with more settings."""
