"""Scenario files: their schema, their loading, and the system that each describes."""
