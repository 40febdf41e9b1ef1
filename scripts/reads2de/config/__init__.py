"""The configuration model, and reading and writing config.yaml."""
