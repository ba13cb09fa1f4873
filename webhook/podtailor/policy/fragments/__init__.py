"""Fragments are partial pod templates. This package reads them, and says how they merge."""
