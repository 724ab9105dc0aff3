"""The study file: a problem, a simulator and how to run them, in TOML."""

from distopt.studyfile.load import Study, load_study

__all__ = ["Study", "load_study"]
