"""Read-only files and history. No other package runs git to read."""
