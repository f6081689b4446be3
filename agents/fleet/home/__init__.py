"""A home and its thermostat."""
