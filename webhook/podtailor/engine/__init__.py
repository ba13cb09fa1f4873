"""The engine: takes a pod and the settings, and returns a patch or a denial. It does no I/O."""
