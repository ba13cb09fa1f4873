"""Which resources are GPUs, and the named accelerators that policies define."""
