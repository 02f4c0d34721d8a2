"""Join the map and embedding branches in one ONNX file: python -m training.export CHECKPOINT"""

import io
import sys
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
from onnx import TensorProto, compose, helper, numpy_helper
from torch import Tensor, nn

from imagebatch.vision import network
from training.network import MapBranch, normalise

# Frozen: fine-tuning on subject masks makes a backbone forget what things are.
EMBEDDING_BACKBONE = "mobilenetv3_large_100.ra_in1k"
SMALL_TENSOR = 2048


class Maps(nn.Module):
    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        self.branch = MapBranch()
        self.branch.load_state_dict(torch.load(checkpoint))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps, presence, reach = self.branch(normalise(pixels))
        return maps.sigmoid(), presence, reach.clamp(-3, 5).exp()


class Embedding(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(EMBEDDING_BACKBONE, pretrained=True, num_classes=0)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.backbone(normalise(pixels))


def trace(module: nn.Module, outputs: list[str]) -> onnx.ModelProto:
    buffer, pixels = io.BytesIO(), torch.zeros(1, network.SIDE, network.SIDE, 3, dtype=torch.uint8)
    options = {"input_names": ["pixels"], "output_names": outputs, "opset_version": 17, "dynamo": False}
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


def export(checkpoint: Path) -> None:
    model = trace(Maps(checkpoint), ["maps", "presence", "face_reach"])
    embed = compose.add_prefix(trace(Embedding(), ["vector"]), "embed/", rename_inputs=False).graph
    pack_weights(model.graph, 2)
    pack_weights(embed, 1)
    del embed.input[:]  # a branch reads the outer graph's pixels
    nothing = helper.make_node("Constant", [], ["none"], value=numpy_helper.from_array(np.zeros((1, 0), np.float32)))
    skip = helper.make_graph([nothing], "skip", [], [helper.make_tensor_value_info("none", TensorProto.FLOAT, None)])
    model.graph.node.append(helper.make_node("If", ["embed"], ["embedding"], then_branch=embed, else_branch=skip))
    model.graph.input.append(helper.make_tensor_value_info("embed", TensorProto.BOOL, []))
    model.graph.output.append(helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [1, "length"]))
    onnx.checker.check_model(model)
    onnx.save(model, network.PATH)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
