"""The config keys, by subject. A key is one field of one section."""
