"""The tutorial's approximations (§5), one to a file."""
