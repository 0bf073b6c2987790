"""Checks that users run on their own agents, models and samplers."""
