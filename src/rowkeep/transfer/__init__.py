"""Data in and out: import, export, backup, restore and check."""
