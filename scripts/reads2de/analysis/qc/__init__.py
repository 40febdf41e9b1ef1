"""Quality control of samples and results."""
