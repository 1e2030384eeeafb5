"""ONNX graphs: what they refer to, and one setting that runtimes get wrong."""

from collections.abc import Iterator
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, TensorProto, helper

from skspk._base.messages import quote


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
    """Let no pooling without padding ask to count it, as CAM++'s does.

    New runtimes then take a slow kernel, and old ones divide a last, shorter segment by the full
    length.
    """
    for node in model.graph.node:
        if node.op_type == "AveragePool" and not _is_padded(node):
            for attribute in node.attribute:
                if attribute.name == "count_include_pad":
                    attribute.i = 0


def _is_padded(node: NodeProto) -> bool:
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    return any(settings.get("pads", [])) or settings.get("auto_pad", b"").startswith(b"SAME")
