"""Answers worked out without the library, which the tests and the manual's tables compare it to."""
