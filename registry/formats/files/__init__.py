"""Other tools' prompt files, read in place and rendered as their own runtimes render them.

None of those runtimes bounds a template's time and memory, and some read the environment, so no
module here imports one. benchmarks/prompt_files.py compares the results with theirs.
"""
