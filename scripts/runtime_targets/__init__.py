"""The effective-runtime targets, each beside its measured figure."""
