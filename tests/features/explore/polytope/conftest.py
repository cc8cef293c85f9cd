# Imported first, or a test would load numpy with many threads.
import registry.features.explore.polytope  # noqa: F401
