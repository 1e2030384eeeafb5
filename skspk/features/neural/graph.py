"""ONNX graphs: what they refer to, and quicker ways to the same result."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from skspk._base.messages import quote

# CAM++'s mask, from its end back to the means of segments, and the first opset that can stretch.
_MASK = ["Sigmoid", "Conv", "Relu", "Conv", "Add"]
_STRETCH = ["Slice", "Reshape", "Expand", "Unsqueeze", "AveragePool"]
_RESIZE_OPSET = 11


def parse(content: bytes) -> ModelProto:
    """Read a model, and refuse it unless it is whole without any other file."""
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError as error:
        raise ValueError("it is no ONNX file, or it is truncated or damaged.") from error
    if not model.graph.node:
        raise ValueError("it is no ONNX file, or its graph is empty.")
    model.DiscardUnknownFields()  # The runtime gets nothing that was not looked at.
    for part in _parts(model):
        if (location := _outside_file(part)) is not None:
            raise ValueError(
                f"it refers to an outside file, {quote(location)}. If you trust it, make one file "
                "of it with onnx.save(onnx.load(path), new_path)."
            )
    return model


def _parts(message: Any) -> Iterator[Any]:
    """Every message within a message: sub-graphs, functions and attributes are not special."""
    waiting = [message]
    while waiting:
        yield (part := waiting.pop())
        for field, value in part.ListFields():
            if field.message_type:
                waiting.extend([value] if hasattr(value, "ListFields") else value)


def _outside_file(part: Any) -> str | None:
    if isinstance(part, TensorProto) and (part.data_location or part.external_data):
        return {entry.key: entry.value for entry in part.external_data}.get("location", "")
    if isinstance(part, NodeProto) and part.op_type == "EPContext":
        return "a compiled context"
    return None


def streamline(model: ModelProto) -> None:
    """Rewrite what the runtime does slowly in CAM++, and leave all else alone."""
    graph = model.graph
    for node in graph.node:
        if node.op_type == "AveragePool" and not _is_padded(node):
            # There is no padding to count. Yet with this set, new runtimes take a slow kernel,
            # and old ones divide a last, shorter segment by the full length.
            for attribute in node.attribute:
                if attribute.name == "count_include_pad":
                    attribute.i = 0
    opset = max((each.version for each in model.opset_import if not each.domain), default=0)
    is_nested = any(a.HasField("g") or a.graphs for node in graph.node for a in node.attribute)
    if opset >= _RESIZE_OPSET and not is_nested:
        makers = _makers(graph)
        for node in list(graph.node):
            _mask_by_segment(graph, node, makers)
        _drop_unused(graph)


def _settings(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _is_padded(node: NodeProto) -> bool:
    settings = _settings(node)
    return any(settings.get("pads", [])) or settings.get("auto_pad", b"").startswith(b"SAME")


def _takes_blocks(node: NodeProto, length: int) -> bool:
    """Whether a 1-D convolution or pooling takes adjacent blocks of ``length`` frames."""
    settings = _settings(node)
    is_tiling = settings.get("kernel_shape") == settings.get("strides", [1]) == [length]
    return is_tiling and not _is_padded(node)


def _makers(graph: GraphProto) -> dict[str, NodeProto]:
    return {name: node for node in graph.node for name in node.output}


def _trace(name: str, kinds: list[str], makers: dict[str, NodeProto]) -> list[NodeProto]:
    """The nodes that lead to a value through their first inputs, if they are of these kinds."""
    nodes = []
    for kind in kinds:
        node = makers.get(name)
        if node is None or node.op_type != kind or node.domain or not node.input:
            return []
        nodes.append(node)
        name = node.input[0]
    return nodes


def _mask_by_segment(graph: GraphProto, end: NodeProto, makers: dict[str, NodeProto]) -> None:
    """Compute a mask once a segment and then stretch it, rather than once a frame."""
    mask = _trace(end.output[0], _MASK, makers) if end.op_type == _MASK[0] else []
    stretch = mask and _trace(mask[-1].input[-1], _STRETCH, makers)
    mean = stretch and _trace(mask[-1].input[0], ["ReduceMean"], makers)
    if not mean or _settings(mean[0]) != {"axes": [-1], "keepdims": 1}:
        return
    cut, pool, name = stretch[0], stretch[-1], end.output[0]
    length = _settings(pool).get("strides", [1])[0]
    if not all(map(_takes_blocks, [pool, mask[1], mask[3]], [length, 1, 1])):
        return
    # Copies, since something else may use the old nodes' values.
    inputs = [mean[0].output[0], pool.output[0]]
    for step, old in enumerate(reversed(mask)):
        inputs += old.input[len(inputs) :]
        new = helper.make_node(old.op_type, inputs, [f"{name}:{step}"], **_settings(old))
        graph.node.append(new)
        inputs = [new.output[0]]
    for key, values in [("region", []), ("scales", [1, 1, length])]:
        graph.initializer.append(numpy_helper.from_array(np.array(values, "f"), f"{name}:{key}"))
        inputs.append(f"{name}:{key}")
    repeat = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    graph.node.append(helper.make_node("Resize", inputs, [f"{name}:long"], **repeat))
    graph.node.append(helper.make_node("Slice", [f"{name}:long", *cut.input[1:]], [name]))
    end.output[0] = f"{name}:unused"


def _drop_unused(graph: GraphProto) -> None:
    makers, needed = _makers(graph), set()
    waiting = [output.name for output in graph.output]
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting.extend(makers[name].input if name in makers else [])
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
