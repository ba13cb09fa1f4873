"""Stores policies and templates, and works out which of them apply to a pod."""
