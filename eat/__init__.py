"""EAT: Evolving Agent Teams."""

__version__ = "0.3.0"
