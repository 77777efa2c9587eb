"""ONNX Runtime, imported on first use and kept quiet."""

import os
from typing import Any


def open_session(model: bytes, threads: int) -> Any:
    """With 0 `threads` it takes every core."""
    # Its official builds send usage events to their maker, unless told this before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # It would write to standard error in a format of its own. Its failures are raised as well.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
