"""One model with no scenario: `cosim.load` and `cosim simulate`."""
