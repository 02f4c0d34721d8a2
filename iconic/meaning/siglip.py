"""SigLIP 2 (Tschannen et al. 2025) in NumPy, from the files that its makers publish.

Two transformers give a picture and a text a unit vector each. Nearly all of their time goes to matrix products.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from iconic.meaning.weights import map_weights, weights_fingerprint
from iconic.picking.vectors import unit
from imagebatch.errors import BadInput

NORM_EPSILON = 1e-6
PATCHES = "vision_model.embeddings.patch_embedding"
PATCH_PLACES = "vision_model.embeddings.position_embedding.weight"


class ModelFiles(NamedTuple):
    config: Path
    tokenizer: Path
    weights: Path


FILE_NAMES = ("config.json", "tokenizer.model", "model.safetensors")  # in the order of `ModelFiles`


@dataclass(frozen=True)
class _TowerConfig:
    num_attention_heads: int = 12


@dataclass(frozen=True)
class _Config:
    """The part of config.json that the weights' shapes do not tell."""

    model_type: str
    text_config: _TowerConfig = _TowerConfig()
    vision_config: _TowerConfig = _TowerConfig()


class Siglip:
    def __init__(self, files: ModelFiles) -> None:
        try:
            self.config = msgspec.json.decode(files.config.read_bytes(), type=_Config)
        except (OSError, msgspec.DecodeError) as error:
            raise BadInput(f"cannot read {files.config}: {error}") from None
        self.files, self.weights = files, map_weights(files.weights)
        if self.config.model_type != "siglip" or PATCH_PLACES not in self.weights:
            raise BadInput(f"{files.config.parent} is not a SigLIP 2 model of fixed resolution")
        self.patch_side = self.weights[f"{PATCHES}.weight"].shape[-1]
        self.side = self.patch_side * math.isqrt(len(self.weights[PATCH_PLACES]))

    @cached_property
    def fingerprint(self) -> str:
        return weights_fingerprint(self.weights)

    def picture_vector(self, pixels: np.ndarray) -> np.ndarray:
        """The unit vector of (side, side, 3) uint8 RGB pixels."""
        heads, across = self.config.vision_config.num_attention_heads, self.side // self.patch_side
        levels = pixels.astype(np.float32) / 127.5 - 1  # from -1 to 1
        grid = levels.reshape(across, self.patch_side, across, self.patch_side, 3)
        patches = grid.transpose(0, 2, 4, 1, 3).reshape(across * across, -1)  # a row a patch, channel by channel
        tokens = self._linear(PATCHES, patches) + self.weights[PATCH_PLACES]
        tokens = self._norm("vision_model.post_layernorm", self._encoded("vision_model", tokens, heads))
        return unit(self._pooled(tokens, heads))

    def text_vector(self, text: str) -> np.ndarray:
        """A unit vector. The model was trained on lower case, padded to one length, and is read at the last place."""
        places = self.weights["text_model.embeddings.position_embedding.weight"]
        pieces = [*self._tokenizer.encode(text.lower())[: len(places) - 1], self._tokenizer.eos_id()]
        pieces += [self._tokenizer.pad_id()] * (len(places) - len(pieces))
        tokens = self.weights["text_model.embeddings.token_embedding.weight"][pieces].astype(np.float32) + places
        tokens = self._encoded("text_model", tokens, self.config.text_config.num_attention_heads)
        return unit(self._linear("text_model.head", self._norm("text_model.final_layer_norm", tokens[-1:]))[0])

    def log_odds(self, cosine: float) -> float:
        """The log odds that a text is a picture's caption, from the cosine between their vectors."""
        return cosine * math.exp(self.weights["logit_scale"].item()) + self.weights["logit_bias"].item()

    @cached_property
    def _tokenizer(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        try:
            return SentencePieceProcessor(model_file=str(self.files.tokenizer))
        except (OSError, RuntimeError, ValueError) as error:
            raise BadInput(f"cannot read the tokenizer in {self.files.tokenizer}: {error}") from None

    def _encoded(self, tower: str, tokens: np.ndarray, heads: int) -> np.ndarray:
        """(tokens, width), through each of a tower's layers."""
        for number in count():
            layer = f"{tower}.encoder.layers.{number}"
            if f"{layer}.layer_norm1.bias" not in self.weights:
                break
            normed = self._norm(f"{layer}.layer_norm1", tokens)
            queries, keys, values = (self._linear(f"{layer}.self_attn.{role}_proj", normed) for role in "qkv")
            tokens = tokens + self._linear(f"{layer}.self_attn.out_proj", _attention(queries, keys, values, heads))
            tokens = tokens + self._perceptron(f"{layer}.mlp", self._norm(f"{layer}.layer_norm2", tokens))
        return tokens

    def _pooled(self, tokens: np.ndarray, heads: int) -> np.ndarray:
        """(width,): what one learned query draws from all the patches."""
        head = "vision_model.head"
        # The projections of the query, the keys and the values are stored as one.
        matrices = np.split(self.weights[f"{head}.attention.in_proj_weight"], 3)
        biases = np.split(self.weights[f"{head}.attention.in_proj_bias"], 3)
        inputs = self.weights[f"{head}.probe"][0].astype(np.float32), tokens, tokens
        query, keys, values = (rows @ matrix.T + bias for rows, matrix, bias in zip(inputs, matrices, biases))
        drawn = self._linear(f"{head}.attention.out_proj", _attention(query, keys, values, heads))
        return (drawn + self._perceptron(f"{head}.mlp", self._norm(f"{head}.layernorm", drawn)))[0]

    def _perceptron(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self._linear(f"{name}.fc2", _gelu(self._linear(f"{name}.fc1", rows)))

    def _linear(self, name: str, rows: np.ndarray) -> np.ndarray:
        matrix = self.weights[f"{name}.weight"]
        return rows @ matrix.reshape(len(matrix), -1).T + self.weights[f"{name}.bias"]

    def _norm(self, name: str, rows: np.ndarray) -> np.ndarray:
        standard = (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + NORM_EPSILON)
        return standard * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


@cache
def load(files: ModelFiles) -> Siglip:
    return Siglip(files)


def _attention(queries: np.ndarray, keys: np.ndarray, values: np.ndarray, heads: int) -> np.ndarray:
    """Each is (rows, width). The result has a row for each query."""
    queries, keys, values = (rows.reshape(len(rows), heads, -1).swapaxes(0, 1) for rows in (queries, keys, values))
    scores = queries @ keys.swapaxes(1, 2) / math.sqrt(keys.shape[-1])  # (heads, queries, keys)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    mixed = shares @ values / shares.sum(-1, keepdims=True)
    return mixed.swapaxes(0, 1).reshape(mixed.shape[1], -1)


def _gelu(values: np.ndarray) -> np.ndarray:
    """In the form with tanh that Hendrycks and Gimpel give."""
    return 0.5 * values * (1 + np.tanh(math.sqrt(2 / math.pi) * values * (1 + 0.044715 * values * values)))
