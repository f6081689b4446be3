"""Tuning a PID loop in simulation: from a step test, a generic profile, a trend log or the task itself."""
