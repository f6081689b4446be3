"""The `equations` backend: a model's sorted equations, traced into a graph and compiled for this processor."""
