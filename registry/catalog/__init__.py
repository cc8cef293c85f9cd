"""Parses, validates and renders all that users write, and finds what changed between two trees."""
