"""Scenarios as Gymnasium environments: lanes at the core, wrappers around them, and adapters outermost."""
