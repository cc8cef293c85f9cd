"""The report's types, and one renderer for each format."""
