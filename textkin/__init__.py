"""Semantic search and sentence comparison for Chinese and English."""

import lazy_loader

# The names are in __init__.pyi. They are imported on first use, so that `textkin --help` need not wait.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
