"""Join the map and embedding branches in one ONNX file: python -m training.export CHECKPOINT"""

import io
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
from onnx import TensorProto, compose, helper, numpy_helper
from torch import Tensor, nn

from imagebatch.vision import network
from training.branch import MapBranch
from training.layers import cells_reached, normalise
from training.targets import EDGES

# Frozen: fine-tuning on subject masks makes a backbone forget what things are.
EMBEDDING_BACKBONE = "mobilenetv3_large_100.ra_in1k"
SMALL_TENSOR = 2048
OPSET = 17


class Maps(nn.Module):
    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        self.branch = MapBranch()
        self.branch.load_state_dict(torch.load(checkpoint))

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        outlines, heads, presence, interest = self.branch(normalise(pixels))
        head_maps, reach = heads[:, : EDGES.start].sigmoid(), cells_reached(heads[:, EDGES])
        return outlines.sigmoid(), head_maps, reach, presence, interest.sigmoid()


class Embedding(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(EMBEDDING_BACKBONE, pretrained=True, num_classes=0)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.backbone(normalise(pixels))


def trace(module: nn.Module, outputs: list[str]) -> onnx.ModelProto:
    buffer, pixels = io.BytesIO(), torch.zeros(1, network.SIDE, network.SIDE, 3, dtype=torch.uint8)
    options = {"input_names": ["pixels"], "output_names": outputs, "opset_version": OPSET, "dynamo": False}
    with warnings.catch_warnings(action="ignore", category=torch.jit.TracerWarning):  # the side is a constant
        torch.onnx.export(module.eval(), (pixels,), buffer, **options)
    return onnx.load_from_string(buffer.getvalue())


def pack_weights(graph: onnx.GraphProto, bytes_each: int) -> None:
    """Store large weights in fewer bytes. onnxruntime folds them back to float32 as it loads."""
    for tensor in list(graph.initializer):
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.size < SMALL_TENSOR or weights.ndim != 4 or weights.shape[1] == 1:  # depthwise filters are delicate
            continue
        peak = np.abs(weights).max((1, 2, 3), keepdims=True) + 1e-12
        scale = (peak / 127 if bytes_each == 1 else peak).astype(np.float32)
        packed = np.rint(weights / scale).astype(np.int8) if bytes_each == 1 else (weights / scale).astype(np.float16)
        graph.initializer.remove(tensor)
        graph.initializer.append(numpy_helper.from_array(packed, f"{name}.packed"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [name]))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}.packed"], [f"{name}.float"], to=TensorProto.FLOAT))


def on_request(flag: str, module: nn.Module, outputs: list[str], bytes_each: int) -> onnx.NodeProto:
    """A node that runs a branch if the input `flag` is true, and otherwise gives empty arrays."""
    branch = compose.add_prefix(trace(module, outputs), f"{flag}/", rename_inputs=False).graph
    pack_weights(branch, bytes_each)
    del branch.input[:]  # a branch reads the outer graph's pixels
    empty = [numpy_helper.from_array(np.zeros(0, np.float32), f"no/{name}") for name in outputs]
    nodes = [helper.make_node("Constant", [], [tensor.name], value=tensor) for tensor in empty]
    skip = helper.make_graph(nodes, f"no/{flag}", [], [_floats(tensor.name) for tensor in empty])
    return helper.make_node("If", [flag], outputs, then_branch=branch, else_branch=skip)


def _floats(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)


def export(checkpoint: Path) -> None:
    nodes = [
        on_request("look", Maps(checkpoint), ["outlines", "heads", "head_reach", "presence", "interest"], 2),
        on_request("embed", Embedding(), ["embedding"], 1),
    ]
    inputs = [helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, network.SIDE, network.SIDE, 3])]
    inputs += [helper.make_tensor_value_info(node.input[0], TensorProto.BOOL, []) for node in nodes]
    graph = helper.make_graph(nodes, "cues", inputs, [_floats(name) for node in nodes for name in node.output])
    onnx.save(helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)]), network.PATH)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
