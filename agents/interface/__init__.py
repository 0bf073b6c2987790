"""What stands between a rule and its callers: envs, input checks, and the loop of `learn`."""
