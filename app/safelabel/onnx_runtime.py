"""ONNX Runtime, imported on first use and kept quiet, and the little that we need of its format."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

_GPU = "CUDAExecutionProvider"

FLOAT, DOUBLE = 1, 11
"""Types of a tensor's elements."""
INT, TENSOR, INTS, STRINGS = 2, 4, 7, 8
"""Types of a node's attribute."""

# The fields of onnx.proto that are used here, by number and type. The `onnx` package has them all,
# in 48 MB.
_MESSAGES = {
    "Model": {"ir_version": (1, "int64"), "graph": (7, "Graph"), "opset_import": (8, "Opset[]")},
    "Opset": {"domain": (1, "string"), "version": (2, "int64")},
    "Graph": {
        "node": (1, "Node[]"),
        "name": (2, "string"),
        "initializer": (5, "Tensor[]"),
        "input": (11, "Value[]"),
        "output": (12, "Value[]"),
    },
    "Node": {
        "input": (1, "string[]"),
        "output": (2, "string[]"),
        "op_type": (4, "string"),
        "attribute": (5, "Attribute[]"),
        "domain": (7, "string"),
    },
    "Attribute": {
        "name": (1, "string"),
        "i": (3, "int64"),
        "t": (5, "Tensor"),
        "ints": (8, "int64[]"),
        "strings": (9, "bytes[]"),
        "type": (20, "int32"),
    },
    "Tensor": {
        "dims": (1, "int64[]"),
        "data_type": (2, "int32"),
        "raw_data": (9, "bytes"),
        "external_data": (13, "Entry[]"),
    },
    "Entry": {"key": (1, "string"), "value": (2, "string")},
    "Value": {"name": (1, "string"), "type": (2, "Type")},
    "Type": {"tensor_type": (1, "TensorType")},
    "TensorType": {"elem_type": (1, "int32"), "shape": (2, "Shape")},
    "Shape": {"dim": (1, "Dimension[]")},
    "Dimension": {"dim_value": (1, "int64")},
}


def open_session(
    model: bytes, external_data: Mapping[str, memoryview] | None = None, on_gpu: bool = False
) -> Any:
    """A run takes one thread. `external_data` has the files that the model names."""
    onnxruntime = _load()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # It would write to standard error in a format of its own. Its failures are raised as well.
    options.log_severity_level = 4
    if external_data:
        names, files = list(external_data), list(external_data.values())
        options.add_external_initializers_from_files_in_memory(names, files, list(map(len, files)))
    # TF32 rounds to three digits, and a stored model's vectors must not depend on the device.
    providers = [*[(_GPU, {"use_tf32": 0})] * on_gpu, "CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model, options, providers=providers)


def offers_gpu() -> bool:
    return _GPU in _load().get_available_providers()


def _load() -> Any:
    # Its official builds send usage events to their maker, unless told this before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


@cache
def model_message() -> Any:
    """The protobuf class of an ONNX file. Its nested messages can be given as dicts."""
    from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped]

    file = descriptor_pb2.FileDescriptorProto(name="onnx.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            kind = declared.removesuffix("[]")
            label = "LABEL_OPTIONAL" if kind == declared else "LABEL_REPEATED"
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=name, number=number, label=label, **typed)
    return message_factory.GetMessages([file])["Model"]
