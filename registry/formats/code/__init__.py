"""Prompts in Python, TypeScript and JavaScript. A file is parsed, and never run."""
