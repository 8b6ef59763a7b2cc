"""A computation written as a graph for ONNX Runtime, with its large matrix products in 8 bits.

This imports ONNX, so it is imported only once a model is loaded.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import onnxruntime
import psutil
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]
Value = str  # the name of a tensor in the graph

_OPERATOR_SET, _FILE_VERSION = 21, 10  # not the newest, which ONNX Runtime may not read yet
_LARGEST_INPUT, _INPUT_ZERO = 127, 128
_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which weights of 8 bits would overflow
_SMALLEST_SCALE = np.float32(1e-12)
_DOUBLINGS = 5
MIXED = 2**_DOUBLINGS  # `mixing_linear` rotates its inputs in blocks of this many
# Hadamard's matrix of that size, which gives each input an equal share in every output.
_ROTATION = (reduce(np.kron, [np.array([[1, 1], [1, -1]])] * _DOUBLINGS) / MIXED**0.5).astype(np.float32)


@dataclass(frozen=True)
class _Weight:
    rows: Floats
    is_mixed: bool

    def rounded(self) -> tuple[NDArray[np.int8], Floats]:
        """The rows as columns of whole numbers, and the scale of each."""
        rows = self.rows
        if self.is_mixed:
            rows = (rows.reshape(len(rows), -1, MIXED) @ _ROTATION).reshape(rows.shape)
        largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
        scales = np.maximum(largest / _LARGEST_WEIGHT, _SMALLEST_SCALE)
        scaled = rows / scales[:, None]
        whole = np.rint(scaled, out=scaled).astype(np.int8)
        return np.ascontiguousarray(whole.T), scales


class Graph:
    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._weights: dict[Value, _Weight] = {}

    def input(self, name: str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        return name

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Each input is a value of the graph, or else a constant."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, content: Any) -> Value:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(content), name))
        return name

    def linear(self, rows: Value, *weights: Floats) -> list[Value]:
        """`rows @ weight.T` for each weight. Every row and every output is rounded on a scale of its own."""
        return self._products(rows, [_Weight(weight, is_mixed=False) for weight in weights])

    def mixing_linear(self, rows: Value, weight: Floats) -> Value:
        """For rows with outliers that 8 bits cannot hold: a rotation, undone in the weight, spreads them."""
        blocks = self.add("MatMul", self.add("Reshape", rows, [-1, MIXED]), _ROTATION)
        mixed = self.add("Reshape", blocks, [-1, weight.shape[1]])
        return self._products(mixed, [_Weight(weight, is_mixed=True)])[0]

    def _products(self, rows: Value, weights: list[_Weight]) -> list[Value]:
        largest = self.add("ReduceMax", self.add("Abs", rows), [-1])
        scales = self.add("Max", self.add("Div", largest, np.float32(_LARGEST_INPUT)), _SMALLEST_SCALE)
        one, zero = np.float32(1), np.uint8(_INPUT_ZERO)
        rounded = self.add("QuantizeLinear", self.add("Div", rows, scales), one, zero)
        products = []
        for weight in weights:
            name = f"weight{len(self._weights)}"
            self._weights[name] = weight
            factors = rounded, name, one, f"{name}_scales", zero
            product = self.add("MatMulIntegerToFloat", *factors, domain="com.microsoft")
            products.append(self.add("Mul", product, scales))
        return products

    def session(self, output: Value) -> Any:
        with ThreadPoolExecutor(_threads()) as pool:
            rounded = list(pool.map(_Weight.rounded, self._weights.values()))
        constants, apart = list(self._constants), {}
        for name, (columns, scales) in zip(self._weights, rounded, strict=True):
            constants.append(numpy_helper.from_array(scales, f"{name}_scales"))
            constants.append(_stand_in(name, columns.shape))
            apart[name] = onnxruntime.OrtValue.ortvalue_from_numpy(columns)
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        model = helper.make_model(
            helper.make_graph(self._nodes, "graph", self._inputs, outputs, constants),
            opset_imports=[helper.make_opsetid("", _OPERATOR_SET), helper.make_opsetid("com.microsoft", 1)],
            ir_version=_FILE_VERSION,
        )
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.add_external_initializers(list(apart), list(apart.values()))
        # The graph is already written with fused operators.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = _threads()
        # Threads that spin while they wait double the time on a machine that has other work.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _stand_in(name: Value, shape: tuple[int, ...]) -> Any:
    """For a weight that is handed over apart, since a graph holds at most 2 GB."""
    tensor = TensorProto(name=name, data_type=TensorProto.INT8, dims=shape)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="memory")
    return tensor


def _threads() -> int:
    """ONNX Runtime's own count ignores both the variable that `--jobs` sets and a container's cores."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if chosen.isdecimal() and int(chosen):
        return int(chosen)
    cores: int = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores
