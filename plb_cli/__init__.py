"""Optimization lower bounds that run. The names in `__init__.pyi` load on first use, which keeps `plb --help` quick."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
