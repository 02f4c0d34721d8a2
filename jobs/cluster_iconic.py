"""`iconic cluster` for spark-submit, with the same flags: spark-submit jobs/cluster_iconic.py --help"""

import sys

from iconic.cli.main import main

sys.exit(main(["cluster", *sys.argv[1:]]))
