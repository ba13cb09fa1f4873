"""Reads policies, presets and the chart's values from files."""
