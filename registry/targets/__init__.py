"""Things that answer a case."""
