"""Bytes to a table of numbers, and a matrix back to bytes."""
