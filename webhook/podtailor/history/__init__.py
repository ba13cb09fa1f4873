"""Turns the past runs of a task into its TaskProfile. Pure."""
