"""Compiled building blocks: kernels, random streams, and triangular matrices."""
