"""Make the exported network faster, with the same outputs: python -m training.streamline DATA

Both backbones have squeeze-and-excite gates: a mean over the picture, a small hidden layer, and from that a factor
for each channel. As exported, they cost far more time than their arithmetic needs.
"""

import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from imagebatch.vision import network
from training.data import read, square, training_labels

IN_A_GATE = "/se/"  # in the names of its nodes
CHANNEL_BLOCK = 16  # onnxruntime pads a layer to a multiple of this, so fewer units save nothing
LABELLED_FOLDERS = ("subjects", "faces", "heads", "crops")


def keep_memory_layout(branch: onnx.GraphProto) -> None:
    """onnxruntime holds maps in blocks of channels, and converts them for any operation that does not know those."""
    for node in list(branch.node):
        if node.op_type == "ReduceMean":  # the backbones take only means over a whole picture
            node.op_type = "GlobalAveragePool"
            del node.attribute[:]
        elif node.op_type == "Mul" and IN_A_GATE in node.name:  # it knows a product only of maps of one size
            maps, factors = node.input
            shape, spread = f"{factors}.shape", f"{factors}.spread"
            nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            node.input[1], place = spread, list(branch.node).index(node)
            branch.node.insert(place, helper.make_node("Resize", [factors, "", "", shape], [spread], **nearest))
            branch.node.insert(place, helper.make_node("Shape", [maps], [shape]))


def drop_silent_units(model: onnx.ModelProto, branch: onnx.GraphProto, pictures: Iterable[np.ndarray]) -> None:
    """Most of the gates' hidden units fire on no picture, and their weights only crowd the processor's cache."""
    writer = {node.output[0]: node for node in branch.node}
    reader = {node.input[0]: node for node in branch.node if node.input}
    hidden = [node for node in branch.node if node.op_type == "Relu" and IN_A_GATE in node.name]
    for layer, peaks in zip(hidden, _peaks(model, branch, [layer.input[0] for layer in hidden], pictures)):
        count = math.ceil(max((peaks > 0).sum(), 1) / CHANNEL_BLOCK) * CHANNEL_BLOCK
        kept = np.sort(np.argsort(-peaks)[:count])  # the spare places go to those that came nearest to firing
        _, weights_in, biases = writer[layer.input[0]].input
        _, weights_out, _ = reader[layer.output[0]].input
        _take(branch, (weights_in, f"{weights_in}.packed", f"{weights_in}.scale", biases), kept, axis=0)
        _take(branch, (weights_out, f"{weights_out}.packed"), kept, axis=1)


def _peaks(
    model: onnx.ModelProto, branch: onnx.GraphProto, names: list[str], pictures: Iterable[np.ndarray]
) -> list[np.ndarray]:
    """For each of the branch's named values, every unit's highest over the pictures."""
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    probe = helper.make_graph(branch.node, "probe", model.graph.input[:1], outputs, branch.initializer)
    serialised = helper.make_model_gen_version(probe, opset_imports=model.opset_import).SerializeToString()
    session = network.open_session(serialised)
    seen = [session.run(None, {"pixels": pixels[None]}) for pixels in pictures]
    return [np.max(values, axis=0).ravel() for values in zip(*seen)]


def _take(branch: onnx.GraphProto, names: tuple[str, ...], kept: np.ndarray, axis: int) -> None:
    for tensor in branch.initializer:
        if tensor.name in names:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).take(kept, axis), tensor.name))


def training_pictures(data: Path) -> Iterator[np.ndarray]:
    """Each training photo, and a harsh negative of it, which stands in for graphics and other odd pictures."""
    for folder in LABELLED_FOLDERS:
        for image in training_labels(data / folder)["image"].unique():
            pixels = square(read(data / folder / image))
            yield pixels
            yield np.where(pixels > 127, 0, 255).astype(np.uint8)


def streamline(data: Path) -> None:
    model = onnx.load(network.PATH)
    branches = {node.input[0]: helper.get_node_attr_value(node, "then_branch") for node in model.graph.node}
    drop_silent_units(model, branches["look"], training_pictures(data))  # the embedding's gates have few
    for branch in branches.values():
        keep_memory_layout(branch)
    onnx.save(model, network.PATH)


if __name__ == "__main__":
    streamline(Path(sys.argv[1]))
