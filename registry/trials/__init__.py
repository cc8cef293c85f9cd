"""Runs many trials: concurrency, the gate's rounds, graders of answers, progress."""
