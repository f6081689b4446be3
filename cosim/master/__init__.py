"""The master: components connected by name, stepped in lanes."""
