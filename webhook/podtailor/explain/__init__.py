"""Explains a pod: which layer set each field, what has changed since, and which nodes fit. Does no I/O."""
