"""Send the rows on standard input through MLServer's codecs, and decode the answers with them."""

import json
import sys
from datetime import datetime
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
from mlserver import codecs
from mlserver.codecs.string import StringRequestCodec
from mlserver.types import InferenceRequest, InferenceResponse, MetadataModelResponse, RequestOutput

url, key = sys.argv[1:]
# The codec does not know the `str` type of pandas 3.
frame = pd.DataFrame(json.load(sys.stdin)).astype({"opened": object, "note": object})


def call(path, body=None):
    with urlopen(Request(url + path, body, {"Authorization": f"Bearer {key}"})) as answer:
        return answer.read()


def infer(request, only=None):
    request.outputs = only and [RequestOutput(name=only)]
    answer = call("/infer?precision=0.8", request.model_dump_json().encode())
    return InferenceResponse.model_validate_json(answer)


MetadataModelResponse.model_validate_json(call(""))
as_frame = infer(codecs.PandasCodec.encode_request(frame))
by_column = InferenceRequest(
    inputs=[
        codecs.NumpyCodec.encode_input("amount", frame.amount.to_numpy()),
        codecs.NumpyCodec.encode_input("embedding", np.stack(frame.embedding)),
        codecs.DatetimeCodec.encode_input("opened", [*map(datetime.fromisoformat, frame.opened)]),
        codecs.Base64Codec.encode_input("note", [*map(str.encode, frame.note)]),
    ]
)
outputs = {output.name: output for output in infer(by_column).outputs}
matrix = codecs.NumpyRequestCodec.decode_response(infer(by_column, "probabilities"))
seen = {
    "frame": codecs.PandasCodec.decode_response(as_frame).to_dict("records"),
    "labels": {
        "str": codecs.StringCodec.decode_output(outputs["label"]),
        "np": codecs.NumpyCodec.decode_output(outputs["label"]).ravel().tolist(),
        "whole str": StringRequestCodec.decode_response(infer(by_column, "label")),
    },
    "probabilities": {
        "np": codecs.NumpyCodec.decode_output(outputs["probabilities"]).tolist(),
        "whole np": matrix.tolist(),
    },
}
print(json.dumps(seen))
