"""Prompts under a key of a TOML, JSON or YAML file."""
