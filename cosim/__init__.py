"""Co-simulation for building control."""
