"""Flan-T5's logits for the first token of its reply, with none of the work that only later tokens need.

The encoder, which is nearly all of the work, runs in 8 bits on ONNX Runtime. The decoder sees one token
for each prompt, so it reads its weights where they lie. The tests compare both with transformers.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safari.llm.local.graph import MIXED, Floats, Graph, Value

EMBEDDINGS = "shared.weight"
_STRIP_ROWS = 32
_SETTINGS = {"d_ff", "num_heads", "num_layers", "num_decoder_layers", "layer_norm_epsilon"}


def is_flan(config: Mapping[str, Any]) -> bool:
    """Whether the model is built as Flan-T5 is, and leaves none of its settings to transformers' defaults."""
    is_t5 = config.get("architectures") == ["T5ForConditionalGeneration"] and config.keys() >= _SETTINGS
    return is_t5 and config.get("feed_forward_proj") == "gated-gelu" and config["d_ff"] % MIXED == 0


class Flan:
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Floats]) -> None:
        self._config, self._weights = config, weights
        self._heads: int = config["num_heads"]
        self._epsilon: float = config["layer_norm_epsilon"]
        self._embeddings = weights[EMBEDDINGS]
        self._encoder = self._build_encoder()
        self.logits([[0]])  # so that a missing weight is found now, and not in the middle of a batch

    def logits(self, prompts: Sequence[Sequence[int]]) -> Floats:
        return self._decode([self._encode(tokens) for tokens in prompts])

    def _of(self, layer: str, *parts: str) -> list[Floats]:
        return [self._weights[f"{layer}.{part}.weight"] for part in parts]

    def _build_encoder(self) -> Any:
        graph = Graph()
        state, bias = graph.input("state"), graph.input("bias")

        def normed(state: Value, layer: str, name: str = "layer_norm") -> Value:
            (weight,) = self._of(layer, name)
            return graph.add("SimplifiedLayerNormalization", state, weight, epsilon=self._epsilon)

        for block in range(self._config["num_layers"]):
            layer = f"encoder.block.{block}.layer.0"
            *projections, output = self._of(f"{layer}.SelfAttention", "q", "k", "v", "o")
            attended = self._self_attention(graph, graph.linear(normed(state, layer), *projections), bias)
            state = graph.add("Add", state, *graph.linear(attended, output))

            layer = f"encoder.block.{block}.layer.1"
            *widening, narrowing = self._of(f"{layer}.DenseReluDense", "wi_0", "wi_1", "wo")
            gate, signal = graph.linear(normed(state, layer), *widening)
            gated = graph.add("Mul", graph.add("FastGelu", gate, domain="com.microsoft"), signal)
            state = graph.add("Add", state, graph.mixing_linear(gated, narrowing))
        return graph.session(normed(state, "encoder", "final_layer_norm"))

    def _self_attention(self, graph: Graph, projected: Sequence[Value], bias: Value) -> Value:
        queries, keys, values = (graph.add("Unsqueeze", one, [0]) for one in projected)
        absent = ""
        options = {"num_heads": self._heads, "scale": 1.0, "domain": "com.microsoft"}
        attended = graph.add("MultiHeadAttention", queries, keys, values, absent, absent, bias, **options)
        return graph.add("Squeeze", attended, [0])

    def _encode(self, tokens: Sequence[int]) -> Floats:
        inputs = {"state": self._embeddings[list(tokens)], "bias": self._position_bias(len(tokens))}
        encoded: Floats = self._encoder.run(None, inputs)[0]
        return encoded

    def _position_bias(self, length: int) -> Floats:
        """In each direction, near distances have a bucket each, and far ones share on a log scale."""
        (table,) = self._of("encoder.block.0.layer.0.SelfAttention", "relative_attention_bias")
        each_way, near = len(table) // 2, len(table) // 4
        farthest = self._config.get("relative_attention_max_distance", 128)
        offsets = np.arange(length)[None, :] - np.arange(length)[:, None]
        distances = np.abs(offsets)
        way_to_farthest = np.log2(np.maximum(distances, near) / near) / np.log2(farthest / near)
        far_buckets = np.minimum(near + (way_to_farthest * (each_way - near)).astype(int), each_way - 1)
        buckets = np.where(distances < near, distances, far_buckets) + each_way * (offsets > 0)
        bias: Floats = np.take(table.T, buckets, axis=1)[None]
        return bias

    def _decode(self, encoded: Sequence[Floats]) -> Floats:
        state = self._embeddings[[self._config.get("decoder_start_token_id", 0)] * len(encoded)]
        for block in range(self._config["num_decoder_layers"]):
            layer = f"decoder.block.{block}.layer.0"
            value, output = self._of(f"{layer}.SelfAttention", "v", "o")
            own = _times(value, self._normed(state, layer))  # a lone token attends only to itself
            state = state + _times(output, own)

            layer = f"decoder.block.{block}.layer.1"
            state = state + self._cross_attention(layer, self._normed(state, layer), encoded)

            layer = f"decoder.block.{block}.layer.2"
            *widening, narrowing = self._of(f"{layer}.DenseReluDense", "wi_0", "wi_1", "wo")
            gate, signal = (_times(weight, self._normed(state, layer)) for weight in widening)
            state = state + _times(narrowing, _gelu(gate) * signal)
        state = self._normed(state, "decoder", "final_layer_norm")
        if self._config.get("scale_decoder_outputs", self._config.get("tie_word_embeddings", True)):
            state *= state.shape[1] ** -0.5
        return _times(self._weights.get("lm_head.weight", self._embeddings), state)

    def _cross_attention(self, layer: str, state: Floats, encoded: Sequence[Floats]) -> Floats:
        """With one query, the key and value weights can apply to it, and not to every token of the prompt."""
        query, key, value, output = self._of(f"{layer}.EncDecAttention", "q", "k", "v", "o")
        key, value = (weight.reshape(self._heads, -1, state.shape[1]) for weight in (key, value))
        queries = _times(query, state).reshape(len(state), self._heads, -1)
        sought = _each(key.transpose(0, 2, 1), queries)
        found = [
            _each(tokens.T, _softmax(_each(tokens, one))) for one, tokens in zip(sought, encoded, strict=True)
        ]
        return _times(output, _each(value, np.stack(found)).reshape(len(state), -1))

    def _normed(self, state: Floats, layer: str, name: str = "layer_norm") -> Floats:
        (weight,) = self._of(layer, name)
        normed: Floats = weight * state / np.sqrt((state**2).mean(axis=1, keepdims=True) + self._epsilon)
        return normed


def _times(weight: Floats, vectors: Floats) -> Floats:
    """`vectors @ weight.T`, in strips that stay in the processor's cache while every vector uses them."""
    strips = weight.reshape(-1, 1, math.gcd(len(weight), _STRIP_ROWS), weight.shape[1])
    products = _each(strips, vectors)  # by strip, then by vector
    return products.swapaxes(0, 1).reshape(len(vectors), -1)


def _each(matrices: Floats, vectors: Floats) -> Floats:
    """One product for each vector. For so few, that is faster than a product of two matrices."""
    return (matrices @ vectors[..., None])[..., 0]


def _gelu(values: Floats) -> Floats:
    gate: Floats = (1 + np.tanh((2 / np.pi) ** 0.5 * (values + 0.044715 * values**3))) / 2
    return values * gate


def _softmax(scores: Floats) -> Floats:
    shares: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
