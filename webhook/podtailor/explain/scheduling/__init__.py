"""Explains why a pod has not been scheduled."""
