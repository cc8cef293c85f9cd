"""The ways to keep a prompt in files, and the one reader of the folder layout."""
