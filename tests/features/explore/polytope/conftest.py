import registry.stats.polytope  # noqa: F401 (before a test imports numpy with many threads)
