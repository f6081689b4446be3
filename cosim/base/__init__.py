"""What every other folder builds on: errors, paths, units, names and kinds."""
