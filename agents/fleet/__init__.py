"""Thermostats that learn from each other, through nodes that each serve a range of similar homes."""
