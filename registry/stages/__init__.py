"""The stages of a run. None imports another.

Each but scan has `plan(scope) -> Plan`, and `problems(catalog)` for `registry validate`.
"""
