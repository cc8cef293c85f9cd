"""Bounds on input, far above real use. docs/limits.md states each of them."""

MIB = 1024 * 1024

FILE_BYTES = 64 * MIB
SOURCE_FILE_BYTES = 4 * MIB  # of code that holds a prompt
CODE_STEPS = 50_000  # names and calls that are followed to read one prompt in code
MEDIA_BYTES = 32 * MIB  # of one image or PDF
TEMPLATE_BYTES = 2 * MIB
TEMPLATE_TAGS = 10_000
TEMPLATE_OUTPUT_CHARACTERS = 8 * MIB
TEMPLATE_SECONDS = 2.0
SUITE_TESTS = 20_000  # of a promptfoo suite, once its lists are multiplied out
NESTING = 100
REPLY_BYTES = 8 * MIB
REGEX_CHARACTERS = 2000
REGEX_SECONDS = 1.0
SYMLINK_HOPS = 16
LOGGED_CALL_CHARACTERS = 50_000  # `import` keeps about a thousand calls in memory
