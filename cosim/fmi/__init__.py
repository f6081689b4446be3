"""FMUs on the Python side: their archives, descriptions, libraries and instances."""
