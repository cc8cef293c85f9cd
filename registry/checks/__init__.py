"""The one check library: an answer and an expectation give results. No I/O."""
