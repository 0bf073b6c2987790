"""Posteriors for a context, which learn their own prior and, with forests, their own features."""
