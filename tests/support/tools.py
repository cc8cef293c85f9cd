"""Programs that some tests need."""

import os
import shutil

import pytest


def tool(name):
    """Its path. Without it the test is skipped, except in CI, which must run every test."""
    if path := shutil.which(name):
        return path
    if os.environ.get("REGISTRY_TEST_ALL_TOOLS"):
        pytest.fail(f"{name} is not on PATH, and REGISTRY_TEST_ALL_TOOLS is set")
    pytest.skip(f"{name} is not on PATH; .ci/run installs it")
