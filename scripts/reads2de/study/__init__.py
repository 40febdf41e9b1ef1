"""A study directory: its files, jobs, creation and validation."""
