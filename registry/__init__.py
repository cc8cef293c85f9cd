"""A git-native prompt registry."""

__version__ = "0.1.0"
