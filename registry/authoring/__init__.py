"""The commands that create or edit users' files."""
