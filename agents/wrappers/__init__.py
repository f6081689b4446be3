"""Wrappers that change what an agent may do, or what it is paid for."""
