"""Audit suites, and the files that they name: corpus manifests, pinned tool lists and traces."""
