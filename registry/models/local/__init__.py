"""Models that run in this process, with ctranslate2."""
