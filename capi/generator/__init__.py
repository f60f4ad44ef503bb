"""Generates the bindings from the function table and an ABI."""
