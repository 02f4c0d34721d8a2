"""`iconic train-crop` for spark-submit, with the same flags: spark-submit jobs/train_crop.py --help"""

import sys

from iconic.cli.main import main

sys.exit(main(["train-crop", *sys.argv[1:]]))
