"""Reproductions of the two published studies."""
