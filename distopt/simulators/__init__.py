"""The kinds of simulator: Python callables and external programs."""
