"""Finds mistakes in policies that are valid, but can't do what their author meant."""
