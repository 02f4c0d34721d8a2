"""Rebuilds the models that ship in the packages: `make models`. Not installed.

The cue network is the small one that finds subjects, heads and text. It learns partly from people's labels, and partly
from a teacher: a larger, slower model that labels every training photo. The steps are run in this order:

1. `patches` describes each photo with DINOv2.
2. `teacher` turns those features into model-labelled maps and heads.
3. `network` trains the network's map branch (`branch`) on examples from `augment`.
4. `export` writes the network as ONNX.
5. `streamline` makes that file faster, with the same outputs.
6. `models` fits every other model to the new network.
"""
