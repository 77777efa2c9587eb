"""Ways to configure all-MiniLM-L6-v2, whose weights the default encoder has as ONNX.

`reference.npz` has the vectors that sentence-transformers 6.3.0 gave for `TEXTS` under each, from
the original weights. To write it again, run this file where sentence-transformers is installed.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import save

REFERENCE = Path(__file__).with_name("reference.npz")
TEXTS = ["My card was stolen.", "Où est la gare ?", "one more word, " * 80 + "and then a cat " * 60]


def modules(*kinds):
    return [
        {
            "idx": number,
            "name": str(number),
            "path": f"{number}_{kind}" if number else "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for number, kind in enumerate(("Transformer", "Pooling", *kinds))
    ]


def pooling(**config):
    return {"1_Pooling/config.json": {"word_embedding_dimension": 384, **config}}


def dense(number, before, after, activation, bias):
    weights = np.sin(np.arange(after * before, dtype=np.float32)).reshape(after, before).round(2)
    tensors = {"linear.weight": weights / 4} | (
        {"linear.bias": weights[:, 0].copy()} if bias else {}
    )
    sizes = {"in_features": before, "out_features": after, "bias": bias}
    return {
        f"{number}_Dense/config.json": sizes | {"activation_function": f"torch.nn.{activation}"},
        f"{number}_Dense/model.safetensors": save(tensors),
    }


def prompts(default, **texts):
    return {"config_sentence_transformers.json": {"prompts": texts, "default_prompt_name": default}}


MEAN = {
    "modules.json": modules("Normalize"),
    "sentence_bert_config.json": {"max_seq_length": 256},
    **pooling(pooling_mode_mean_tokens=True),
}
VARIANTS = {
    "mean": MEAN,
    "cls": MEAN | pooling(pooling_mode_cls_token=True, pooling_mode_mean_tokens=False),
    "dense": MEAN
    | {"modules.json": modules("Dense", "Normalize", "Dense")}
    | dense(2, 384, 16, "modules.activation.Tanh", bias=True)
    | dense(4, 16, 8, "modules.linear.Identity", bias=False),
    "prefix, and the tokenizer's length": MEAN
    | prompts("query", query="query: ")
    | {"sentence_bert_config.json": {}},
    "unpooled prompt, other modes": MEAN
    | prompts("task", task="Represent the request: ")
    | pooling(
        pooling_mode=["lasttoken", "max", "weightedmean", "mean_sqrt_len_tokens"],
        include_prompt=False,
    ),
    "short and narrow": MEAN
    | {"sentence_bert_config.json": {"max_seq_length": 6}}
    | {"config_sentence_transformers.json": {"truncate_dim": 32}},
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        if content is not None:
            is_raw = isinstance(content, bytes)
            (folder / name).write_bytes(content if is_raw else json.dumps(content).encode())


def _record():
    from huggingface_hub import hf_hub_download
    from sentence_transformers import SentenceTransformer

    original = {
        name: Path(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name)).read_bytes()
        for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    }
    vectors = {}
    for name, files in VARIANTS.items():
        with TemporaryDirectory() as folder:
            write(Path(folder), original | files)
            vectors[name] = SentenceTransformer(folder).encode(TEXTS, normalize_embeddings=True)
    np.savez_compressed(REFERENCE, **vectors)


if __name__ == "__main__":
    _record()
