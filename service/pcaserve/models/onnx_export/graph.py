"""An ONNX graph, built a node at a time.

It takes and gives float32 but computes in float64, as `transform` does: a column with a large
offset, or a weak component that is whitened, would otherwise lose its digits.
"""

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Tensor = str  # the name of a node's output

OPSET = 13  # from 2020, so that old runtimes load it too
ROW_AXIS = np.array([1], np.int64)


class Graph:
    def __init__(self) -> None:
        self._inputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, width: int) -> Tensor:
        self._inputs.append(_matrix("data", width))
        return self.node("Cast", "data", to=TensorProto.DOUBLE)

    def node(self, operator: str, *inputs: Tensor | float | np.ndarray, **settings: Any) -> Tensor:
        """Numbers and arrays among the `inputs` are stored in the graph."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"pca_{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], output, **settings))
        return output

    def columns(self, rows: Tensor, start: int, stop: int) -> Tensor:
        starts, stops = np.array([[start], [stop]], np.int64)
        return self.node("Slice", rows, starts, stops, ROW_AXIS)

    def row_sum(self, rows: Tensor) -> Tensor:
        return self.node("ReduceSum", rows, ROW_AXIS)

    def row_length(self, rows: Tensor) -> Tensor:
        squares = self.node("Mul", rows, rows)
        return self.node("Sqrt", self.row_sum(squares))

    def finish(self, scores: Tensor, width: int, metadata: dict[str, str]) -> bytes:
        last = helper.make_node("Cast", [scores], ["scores"], "pca_scores", to=TensorProto.FLOAT)
        outputs = [_matrix("scores", width)]
        nodes = [*self._nodes, last]
        graph = helper.make_graph(nodes, "pcaserve", self._inputs, outputs, self._constants)
        # The library's default is its own version of the file format, which runtimes lag behind.
        model = helper.make_model_gen_version(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="pcaserve",
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())

    def _constant(self, value: float | np.ndarray) -> Tensor:
        name = f"pca_constant_{len(self._constants)}"
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float64)
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def _matrix(name: str, width: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
