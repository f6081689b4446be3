"""Running a scenario: its jobs, their training and evaluation, and the folder of results."""
