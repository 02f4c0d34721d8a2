"""`iconic train-saliency` for spark-submit, with the same flags: spark-submit jobs/train_saliency.py --help"""

import sys

from iconic.cli.main import main

sys.exit(main(["train-saliency", *sys.argv[1:]]))
