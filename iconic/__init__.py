"""Find the photos that best show each tag (Berg and Berg, "Finding Iconic Images")."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
