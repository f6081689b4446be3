"""Test cases in the format of BOPTEST."""
