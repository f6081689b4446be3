"""A run's jobs and its folder, and reading them back."""
