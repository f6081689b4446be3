"""The `learned` fidelity: a network fitted to a plant's transitions, which then stands in for the plant."""
