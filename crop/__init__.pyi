from .api import Thumbnail as Thumbnail
from .api import find_contents as find_contents
from .api import suggest as suggest
from .api import thumbnails as thumbnails
from .settings import ThumbnailSettings as ThumbnailSettings
from .stages.refresh import refresh_thumbnails as refresh_thumbnails
from .stages.refresh import run_thumbnails as run_thumbnails
from .suggestion import Suggestion as Suggestion
