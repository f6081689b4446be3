"""BOPTEST's REST interface."""
