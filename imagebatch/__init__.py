"""What picking and cropping both use: decoding, storage, the Spark engine and reports.

Words that all its parts use:

- A photo is a file under an id. Its picture is the hash of its bytes, which tells it from a replacement and finds it
  under another id. Its version is what the source says of it, and changes when it must be read again.
- A stage is one job over the photos. A run of it writes a manifest: a table with one or more rows for each photo.
- A night is one run of each of one or more stages, published together, at whatever time of day.
- A made file is one that a stage makes from a photo. Such files lie in a folder that is called a root.
- A recipe is a fingerprint of the code, models and settings that a result came from.
- An edit is what a person decided about a photo. A tie records the picture that the edit was meant for.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
