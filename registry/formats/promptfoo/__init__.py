"""A promptfoo suite, read where it is: its prompts, its first provider and its tests."""
