"""The checks that all features share. They compare an answer with an expectation, with no I/O."""
