"""Providers and the embedded model, behind retries, a cache and a budget."""
