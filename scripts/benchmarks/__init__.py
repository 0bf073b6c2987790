"""The sections of scripts/benchmark.py. Each `tables` yields (name, rows)."""
