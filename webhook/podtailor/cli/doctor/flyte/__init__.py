"""The `flyte` check: whether Flyte's own settings, as its ConfigMaps give them, fit podtailor's."""
