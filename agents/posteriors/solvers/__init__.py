"""The numerics beneath the approximations."""
