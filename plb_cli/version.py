"""The release number, which every stored row carries."""

__version__ = "0.6.0"
