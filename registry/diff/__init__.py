"""The pipeline over a change: what to compare, whom to trust, and which edit is the cause."""
