"""`iconic rank` for spark-submit, with the same flags: spark-submit jobs/rank_salient.py --help"""

import sys

from iconic.cli.main import main

sys.exit(main(["rank", *sys.argv[1:]]))
