"""Gene set files and tests."""
