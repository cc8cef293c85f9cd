"""The safe polytope of a prompt, an application or a function."""
