"""Building an ONNX graph a node at a time."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, load_model_from_string, numpy_helper
from onnx.external_data_helper import set_external_data

MICROSOFT = "com.microsoft"
OUTPUT = "states"
_LARGE_TENSOR = 1 << 16


class Builder:
    def __init__(self) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "textkin", [], []),
            opset_imports=[helper.make_opsetid("", 23), helper.make_opsetid(MICROSOFT, 1)],
            ir_version=11,
        )
        self._graph = self._model.graph
        self._scalars: dict[tuple[str, tuple[int, ...], bytes], str] = {}

    def input(self, name: str, dtype: DTypeLike, *shape: str | int | None) -> str:
        """Declares an input, unless it has been declared."""
        if all(each.name != name for each in self._graph.input):
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            self._graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, tensor: str) -> None:
        self._graph.node.append(helper.make_node("Identity", [tensor], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        array, name = np.asarray(value, dtype), f"constant{len(self._graph.initializer)}"
        if array.size == 1:
            first = self._scalars.setdefault((array.dtype.str, array.shape, array.tobytes()), name)
            if first != name:
                return first
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def add(self, tensor: str, bias: ArrayLike) -> str:
        return self.node("Add", tensor, self.constant(bias)) if np.any(bias) else tensor

    def multiply(self, tensor: str, factor: ArrayLike) -> str:
        return self.node("Mul", tensor, self.constant(factor)) if np.any(np.asarray(factor) != 1) else tensor

    def integer_product(
        self, bytes_: str, step: float, zero: int, weights: ArrayLike, steps: ArrayLike
    ) -> str:
        operands = self.constant(weights, np.int8), self.constant(step), self.constant(steps)
        return self.node(
            "MatMulIntegerToFloat", bytes_, *operands, self.constant(zero, np.uint8), domain=MICROSOFT
        )

    def serialised(self) -> bytes:
        return bytes(self._model.SerializeToString())


def save_graph(graph: bytes, path: Path) -> None:
    """With its large tensors in a file beside it, which ONNX Runtime maps and so opens sooner."""
    model = load_model_from_string(graph)
    # Written here, because onnx's own writer lets only the owner read the file.
    with path.with_name("weights.bin").open("wb") as file:
        for tensor in model.graph.initializer:
            if len(data := tensor.raw_data) > _LARGE_TENSOR:
                set_external_data(tensor, "weights.bin", file.tell(), len(data))
                tensor.ClearField("raw_data")
                file.write(data + bytes(-len(data) % 64))
    path.write_bytes(model.SerializeToString())


def saturation_graph() -> bytes:
    """Multiplies 64 bytes by weights of 127, which shows whether this CPU's int8 kernel overflows."""
    graph = Builder()
    bytes_ = graph.input("bytes", np.uint8, "rows", 64)
    graph.output(OUTPUT, graph.integer_product(bytes_, 1.0, 0, np.full((64, 16), 127), np.ones(16)))
    return graph.serialised()
