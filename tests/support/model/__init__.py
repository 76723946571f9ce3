"""A plain in-memory Rowkeep, written from the contract, and the means to compare the real one with it."""
