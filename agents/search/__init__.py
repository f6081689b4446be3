"""Choosing a controller's settings on validation episodes."""
