"""`iconic thumbnails` for spark-submit, with the same flags: spark-submit jobs/refresh_thumbnails.py --help"""

import sys

from iconic.cli.main import main

sys.exit(main(["thumbnails", *sys.argv[1:]]))
