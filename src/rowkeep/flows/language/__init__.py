"""The expressions in a flow. Each is parsed once into a function of the run; no value is ever parsed."""
