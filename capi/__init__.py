"""The C bindings and their generator."""
