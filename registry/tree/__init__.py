"""Read-only access to files and git history. All reading from git goes through this package."""
