"""Rows, operations, results and their rules of form. Nothing here does I/O."""
