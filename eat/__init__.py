"""EAT: Evolving Agent Teams."""

__version__ = "0.2.1"
