"""Fuzzing all that npuprof reads. docs/contributing.md says how to run it."""
