"""Sums up many pods or policies: what a namespace offers, who uses it, and what would change."""
