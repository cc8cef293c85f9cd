"""All that writes users' files."""
