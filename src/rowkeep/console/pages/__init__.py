"""The console's pages. Each function takes a `Visit` and gives a response, on a worker thread."""
