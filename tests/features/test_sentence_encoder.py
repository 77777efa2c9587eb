"""An encoder is used as its own files say, or refused by the cause."""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import onnx
import onnx.parser
import pytest
from huggingface_hub import hf_hub_download

from safelabel.features.encoder_files import EncoderFiles, EncoderUnavailableError, fetch
from safelabel.features.sentence_encoder import EncoderId, LocalEncoders
from tests.features.variants import (
    MEAN,
    REFERENCE,
    TEXTS,
    VARIANTS,
    dense,
    modules,
    pooling,
    prompts,
    write,
)
from tests.support.postgres import free_port

NAME, COMMIT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"

WORDS = ["?", "a", "b", "c", "query", "passage", "class"]
STATES = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "WordLevel", "vocab": {w: n for n, w in enumerate(WORDS)}, "unk_token": "?"},
}


def toy(outputs="float[n, t, 4] last_hidden_state", inputs="", nodes=None):
    """Unless `nodes` say otherwise, its one output is the row of `STATES` for each token."""
    nodes = nodes or f"{outputs.split()[-1]} = Gather(states, input_ids)"
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17]>
        toy (int64[n, t] input_ids {inputs}) => ({outputs}) {{ {nodes} }}"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(STATES, "states"))
    return model.SerializeToString()


def with_external_data(location):
    model = onnx.load_from_string(toy())
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


TOY = {"tokenizer.json": TOKENIZER, "model.onnx": toy()}
CLS = pooling(pooling_mode_cls_token=True)
BY_POSITION = toy(
    inputs=", int64[n, t] position_ids", nodes="last_hidden_state = Gather(states, position_ids)"
)
WITH_ITS_POOLING = toy(
    "float[n, t, 4] token_embeddings, float[n, 4] sentence_embedding",
    nodes="""token_embeddings = Gather(states, input_ids)
        sentence_embedding = ReduceMax<axes = [1], keepdims = 0>(token_embeddings)""",
)
WITH_A_HEAD = toy(
    "float[n, t, 4] logits, float[n, t, 4] last_hidden_state",
    nodes="last_hidden_state = Gather(states, input_ids) logits = Exp(last_hidden_state)",
)


def unit(vector):
    return vector / np.linalg.norm(vector)


def mean_of(*rows):
    return unit(STATES[list(rows)].mean(axis=0))


def embed(source, texts):
    encoders = LocalEncoders(str(source))
    return encoders.embed(encoders.chosen(print), texts)


@pytest.mark.parametrize("variant", VARIANTS)
def test_vectors_are_those_of_sentence_transformers(tmp_path, variant):
    for file in ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json", "config.json"):
        (tmp_path / Path(file).name).symlink_to(hf_hub_download(NAME, file, revision=COMMIT))
    write(tmp_path, VARIANTS[variant])

    assert embed(tmp_path, TEXTS) == pytest.approx(np.load(REFERENCE)[variant], abs=2e-5)


def test_the_default_is_pinned_and_is_the_model_that_it_was_exported_from():
    encoder = LocalEncoders(NAME).chosen(print)

    assert (encoder.source, encoder.sha256[:12]) == (f"{NAME}@{COMMIT}", "f6da9f44fa96")
    assert embed(NAME, TEXTS) == pytest.approx(np.load(REFERENCE)["mean"], abs=2e-5)


FOLLOWED = {
    "no configuration": ({}, mean_of(1, 2, 0)),
    "pooling without modules.json": (CLS, mean_of(1)),
    "lower case": ({"sentence_bert_config.json": {"do_lower_case": True}}, mean_of(1, 2, 3)),
    "a prefix for every text": (
        prompts(None, query="query ", passage="passage "),
        mean_of(4, 1, 2, 0),
    ),
    "a prefix for queries alone": (prompts(None, query="query ", document=""), mean_of(1, 2, 0)),
    "a prompt for classifying": (
        prompts(None, query="query ", document="passage ", Classification="class "),
        mean_of(6, 1, 2, 0),
    ),
    "the export's own pooling": ({"model.onnx": WITH_ITS_POOLING}, unit(STATES[:3].max(axis=0))),
    "states beside logits": ({"model.onnx": WITH_A_HEAD}, mean_of(1, 2, 0)),
    "external data": (
        {"onnx/model.onnx": with_external_data("w.data"), "onnx/w.data": STATES.tobytes()},
        mean_of(1, 2, 0),
    ),
    "BERT's positions": (
        {"model.onnx": BY_POSITION, "config.json": {"model_type": "bert", "pad_token_id": 0}},
        mean_of(0, 1, 2),
    ),
    "RoBERTa's positions": (
        {"model.onnx": BY_POSITION, "config.json": {"model_type": "roberta", "pad_token_id": 1}},
        mean_of(2, 3, 4),
    ),
}


@pytest.mark.parametrize(("files", "vector"), FOLLOWED.values(), ids=FOLLOWED)
def test_a_models_files_are_followed(tmp_path, files, vector):
    write(tmp_path, TOY | files)

    assert embed(tmp_path, ["a b C"])[0] == pytest.approx(vector, abs=1e-6)


WITH_DENSE = MEAN | {"modules.json": modules("Dense")} | dense(2, 4, 2, "Tanh", bias=True)
REFUSED = {
    "neither onnx/model.onnx nor model.onnx": {"model.onnx": None},
    "no tokenizer.json": {"tokenizer.json": None},
    "ONNX file cannot be loaded": {"model.onnx": b"junk"},
    "tokenizer.json cannot be read": {"tokenizer.json": {}},
    "classifier's logits .'logits'": {"model.onnx": toy("float[n, t, 4] logits")},
    "classifier's logits .'out'": {
        "model.onnx": toy("float[n, t, 4] out"),
        "config.json": {"architectures": ["BertForTokenClassification"], "hidden_size": 768},
    },
    "a CrossEncoder": {"config_sentence_transformers.json": {"model_type": "CrossEncoder"}},
    "modules are Transformer, Pooling, LSTM": MEAN | {"modules.json": modules("LSTM")},
    "pooling mode 'median'": pooling(pooling_mode="median"),
    "Pooling module has no config.json": MEAN | {"1_Pooling/config.json": None},
    "no 2_Dense/model.safetensors": WITH_DENSE | {"2_Dense/model.safetensors": None},
    "activation Mish": WITH_DENSE | dense(2, 4, 2, "Mish", bias=True),
    "modules.json is not JSON": {"modules.json": b"["},
    "not in sentence-transformers' format": {"modules.json": [1]},
    "no w.data, the ONNX file's external data": {"model.onnx": with_external_data("w.data")},
    "outside its folder": {"model.onnx": with_external_data("../w.data")},
    "takes position_ids, and no config.json": {"model.onnx": BY_POSITION},
    "unknown input, 'task_id'": {"model.onnx": toy(inputs=", int64 task_id")},
}


@pytest.mark.parametrize(("cause", "files"), REFUSED.items(), ids=REFUSED)
def test_what_cannot_be_followed_is_refused_by_its_cause(tmp_path, cause, files):
    write(tmp_path, TOY | files)

    with pytest.raises(EncoderUnavailableError, match=f"'{tmp_path.name}' cannot be .*{cause}"):
        embed(tmp_path, ["a"])


@pytest.mark.parametrize("files", [CLS, {"model.onnx": toy("float[n, t, 4] logits")}])
def test_a_model_that_was_trained_on_the_plain_mean_keeps_it(tmp_path, files):
    write(tmp_path, TOY | files)
    tokenizer, weights = ((tmp_path / name).read_bytes() for name in TOY)
    as_released = EncoderFiles(len(tokenizer).to_bytes(8) + tokenizer + weights)

    vectors = LocalEncoders(str(tmp_path)).embed(
        EncoderId("e", as_released.sha256, 4, 256), ["a b"]
    )

    assert vectors[0] == pytest.approx(mean_of(1, 2), abs=1e-6)


def test_a_model_is_refused_an_encoder_that_pools_otherwise(tmp_path):
    write(tmp_path, TOY | CLS)
    trained_with = EncoderId.of(fetch(str(tmp_path), print), 4)
    write(tmp_path, pooling(pooling_mode="max"))

    with pytest.raises(EncoderUnavailableError, match="has other files"):
        LocalEncoders(str(tmp_path)).embed(trained_with, ["a"])


def run(script, **environment):
    """In a process of its own, since the hub's client reads its settings as it is imported."""
    command, env = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


OLD, NEW = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    """One model with two commits. It turns away its first request."""

    def do_HEAD(self):
        self.server.agents.append(self.headers["user-agent"])
        revision, _, path = self.path.partition("/resolve/")[2].partition("/")
        commit = {"main": NEW, "v1": OLD}.get(revision, revision)
        content = {OLD: TOY | CLS, NEW: TOY}.get(commit, {}).get(path)
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(429 if len(self.server.agents) == 1 else 200 if content else 404)
        headers = {"x-repo-commit": commit, "etag": hash(body), "content-length": len(body)}
        if not content:
            headers["x-error-code"] = (
                "EntryNotFound" if commit in (OLD, NEW) else "RevisionNotFound"
            )
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


def test_the_hub_is_asked_again_after_a_429_and_by_revision_and_is_told_nothing(tmp_path):
    script = """if True:
        import json, huggingface_hub.constants as constants
        from safelabel.features.sentence_encoder import LocalEncoders, fetch
        shares = []
        fetch("org/toy", shares.append)
        old, new = (LocalEncoders(name).chosen(print) for name in ("org/toy@v1", "org/toy"))
        vector = LocalEncoders("org/toy").embed(old, ["a b"])[0].tolist()
        constants.HF_HUB_OFFLINE = True
        assert fetch("org/toy@v1", print).files.sha256 == old.sha256
        constants.HF_HUB_OFFLINE = False
        print(json.dumps([old.revision, new.revision, vector, shares]))
        fetch("org/toy@v9", print)
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.agents = []
        Thread(target=hub.serve_forever).start()
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "127.0.0.1"}
        result = run(
            script, HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path), AI_AGENT="x", **local
        )
        hub.shutdown()

    assert "no such revision" in result.stderr.splitlines()[-1]
    old, new, vector, shares = json.loads(result.stdout)
    assert (old, new, shares[-1]) == (OLD, NEW, 1)
    assert vector == pytest.approx(mean_of(1), abs=1e-6)
    assert not any("agent/" in agent for agent in hub.agents)


@pytest.mark.parametrize(
    ("offline", "cause"), [("0", "the model hub could not be reached"), ("1", "HF_HUB_OFFLINE")]
)
def test_an_unreachable_hub_is_given_up_on_at_once(tmp_path, offline, cause):
    result = run(
        f"from safelabel.features.encoder_files import fetch; fetch('{NAME}', print)",
        HF_HUB_CACHE=str(tmp_path),
        HF_HUB_OFFLINE=offline,
        HF_ENDPOINT=f"http://127.0.0.1:{free_port()}",
        no_proxy="127.0.0.1",
    )

    assert f"'{NAME}' could not be downloaded: {cause}" in result.stderr.splitlines()[-1]
    assert "Retrying" not in result.stderr


def test_the_encoder_s_libraries_load_only_when_one_is_used():
    script = "import sys, safelabel.features.sentence_encoder; print(*sys.modules)"
    loaded = run(script).stdout.split()

    assert "safelabel.features.sentence_encoder" in loaded
    assert not {"onnxruntime", "tokenizers", "huggingface_hub", "sqlalchemy"} & set(loaded)
