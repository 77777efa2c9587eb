"""Turning texts into vectors with a pretrained sentence encoder. It knows no database.

Its libraries are imported on first use, so tables without text never load them.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from safelabel.features.encoder_files import (
    TOKENIZER,
    WEIGHTS,
    EncoderFiles,
    EncoderUnavailableError,
    Fetched,
    Report,
    fetch,
    folder_named,
    refusal,
)
from safelabel.onnx_runtime import open_session
from safelabel.threads import in_threads

logger = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

MOST_CHARACTERS = 4_096
"""It spares the tokenizer a giant cell."""

_TEXTS_PER_STEP = 256
"""Seconds of work, which is all that a cancelled job loses."""
_TOKENS_PER_BATCH = 1_024
_PROBE = "A few plain words, then 1,234 rarer ones: zygote, quixotic fjord! "
_ROUNDING = 1e-5
_INPUTS = {"input_ids", "attention_mask", "token_type_ids", "position_ids"}


def _unit(vectors: Any) -> Any:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


# Each takes (texts, tokens, width) states, and the tokens' positions from 1.
_POOLING: dict[str, Callable[[Any, Any], Any]] = {
    "cls": lambda states, _: states[:, 0],
    "lasttoken": lambda states, _: states[:, -1],
    "max": lambda states, _: states.max(axis=1),
    "mean": lambda states, _: states.mean(axis=1, dtype=np.float64),
    "mean_sqrt_len_tokens": lambda states, at: states.sum(axis=1, dtype=float) / len(at) ** 0.5,
    "weightedmean": lambda states, at: np.average(states, axis=1, weights=at),
}
_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "Identity": lambda vectors: vectors,
    "Tanh": np.tanh,
    "ReLU": lambda vectors: vectors.clip(0),
    "Normalize": _unit,
}


@dataclass(frozen=True)
class EncoderId:
    """What a model records of its encoder: all that an embedding depends on, besides its text."""

    name: str
    """For people: the name on the hub, or the last component of the folder."""
    sha256: str
    """Of its `EncoderFiles`, and so of its pooling and prompt too."""
    width: int
    most_tokens: int
    most_characters: int = MOST_CHARACTERS
    revision: str | None = None
    """The commit on the hub."""

    @classmethod
    def of(cls, found: Fetched, width: int) -> Self:
        most_tokens = found.files.unpack()[0].most_tokens
        return cls(found.name, found.files.sha256, width, most_tokens, revision=found.revision)

    @property
    def source(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name


class Encoders(Protocol):
    """What models and fits ask of sentence encoders, wherever their files are kept."""

    def chosen(self, report: Report) -> EncoderId | None:
        """The one for a new fit. `report` is told the share that has been downloaded."""

    def embed(self, encoder: EncoderId, texts: Sequence[str]) -> Vectors:
        """A vector of unit length for each text, or zeros for a blank one."""

    def embed_and_keep(self, encoder: EncoderId, texts: Sequence[str], report: Report) -> Vectors:
        """As `embed`, for a fit. Later ones may reuse the work."""


def as_read(text: str, most_characters: int = MOST_CHARACTERS) -> str:
    cut = text.strip()[:most_characters]
    # JSON can carry half a surrogate pair, which UTF-8 cannot.
    return cut if cut.isascii() else cut.encode(errors="replace").decode()


def in_steps(
    encoder: EncoderId,
    texts: Sequence[str],
    embed: Callable[[list[str]], Mapping[str, Vectors]],
    report: Report = lambda _: None,
) -> Vectors:
    """`embed` gets each distinct text once, as the encoder reads it."""
    rows_of = defaultdict(list)
    for row, text in enumerate(texts):
        if cut := as_read(text, encoder.most_characters):
            rows_of[cut].append(row)
    # Texts of like length fill the network's batches.
    ordered = sorted(rows_of, key=len)
    vectors = np.zeros((len(texts), encoder.width), np.float32)
    done, total = 0, sum(map(len, ordered))
    for start in range(0, len(ordered), _TEXTS_PER_STEP):
        step = ordered[start : start + _TEXTS_PER_STEP]
        for text, vector in embed(step).items():
            vectors[rows_of[text]] = vector
        done += sum(map(len, step))
        report(done / total)
    return vectors


class Network:
    """A tokenizer, its ONNX model, and what pools that model's states. Threads may share one."""

    def __init__(self, name: str, files: EncoderFiles, on_gpu: bool = False) -> None:
        fault = "a newer safelabel stored it"
        try:
            config, parts = files.unpack()
            self._config = config
            fault = f"its {TOKENIZER} cannot be read"
            self._tokenizer = _open_tokenizer(str(parts[TOKENIZER], "utf-8"), config.most_tokens)
            self._unpooled = 0 if config.pools_prompt else self._prompt_length()
            fault = "the weights of a dense layer cannot be read"
            self._dense = {each.weights: _open_dense(parts, each.weights) for each in config.layers}
            fault = "its ONNX file cannot be loaded"
            external = {file: parts[file] for file in config.external_data}
            self._session = open_session(bytes(parts[WEIGHTS]), external, on_gpu)
            self._inputs = {each.name: each.type for each in self._session.get_inputs()}
            if unknown := self._inputs.keys() - _INPUTS:
                raise ValueError(fault := f"it needs an unknown input, {min(unknown)!r}")
            fault = f"its model does not give a vector for a text of {config.most_tokens} tokens"
            per_token = (each.name for each in self._session.get_outputs() if len(each.shape) == 3)
            self._output = config.output or next(per_token)
            longest = self._tokenizer.encode(_PROBE * config.most_tokens).ids
            _, self.width = self._run([longest]).shape
            self._can_batch = self._ignores_its_batch(longest)
        # The libraries raise direct subclasses of Exception.
        except Exception as error:
            logger.warning("Cannot use the text encoder %s: %r", name, error)
            raise refusal(name, fault) from error

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A batch holds texts of one length, so there is no padding to compute or to mask."""
        prompted = [self._cased(self._config.prompt + text) for text in texts]
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(prompted)]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            if ids:
                by_length[len(ids)].append(row)
        batches = []
        # The longest first, so that the threads end together.
        for length, rows in sorted(by_length.items(), reverse=True):
            size = max(_TOKENS_PER_BATCH // length, 1) if self._can_batch else 1
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        vectors = np.zeros((len(texts), self.width), np.float32)

        def fill(batch: list[int]) -> None:
            vectors[batch] = self._run([tokens[row] for row in batch])

        # A batch to each core is quicker than all cores on one.
        in_threads(fill, batches)
        return vectors

    def _cased(self, text: str) -> str:
        return text.lower() if self._config.lower_case else text

    def _prompt_length(self) -> int:
        """With the special tokens before it, but not the one that ends a text."""
        prompt = self._cased(self._config.prompt)
        ids = self._tokenizer.encode(prompt).ids
        bare = self._tokenizer.encode(prompt, add_special_tokens=False).ids
        return len(ids) - bool(ids[-1:] != bare[-1:])

    def _run(self, tokens: list[list[int]]) -> Vectors:
        ids, config = np.array(tokens), self._config
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape)[1] + config.first_position,
        }
        feed = {
            name: offered[name].astype(np.int32 if kind == "tensor(int32)" else np.int64)
            for name, kind in self._inputs.items()
        }
        (output,) = self._session.run([self._output], feed)
        vectors = np.asarray(self._pool(output) if config.pooling else output, np.float64)
        for layer in config.layers:
            if dense := self._dense[layer.weights]:
                vectors = vectors @ dense["linear.weight"].T + dense.get("linear.bias", 0)
            vectors = _ACTIVATIONS[layer.activation](vectors)
        return np.asarray(_unit(vectors[:, : config.most_dimensions]), np.float32)

    def _pool(self, states: Any) -> Any:
        n_tokens = states.shape[1]
        first = min(self._unpooled, n_tokens - 1)
        pooled, positions = states[:, first:], np.arange(first, n_tokens) + 1
        return np.hstack([_POOLING[mode](pooled, positions) for mode in self._config.pooling])

    def _ignores_its_batch(self, ids: list[int]) -> bool:
        """A quantised model may scale by the whole batch's range, and must then run row by row."""
        rows = [(ids * 20)[start : start + 8] for start in (0, 4, 8, 12)]
        alone = np.vstack([self._run([row]) for row in rows])
        return bool(np.abs(self._run(rows) - alone).max() < _ROUNDING)


def _open_tokenizer(definition: str, most_tokens: int) -> Any:
    import tokenizers

    # Tokenising is a sliver of the work, and not worth a second pool of threads.
    tokenizers.set_max_threads(1)
    tokenizer = tokenizers.Tokenizer.from_str(definition)
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(most_tokens)
    return tokenizer.compile()


def _open_dense(parts: Mapping[str, memoryview], weights: str | None) -> dict[str, Any]:
    from safetensors.numpy import load

    return load(bytes(parts[weights])) if weights else {}


@dataclass(frozen=True)
class LocalEncoders:
    """Straight from a folder or the hub. It holds only a name, so an estimator can be copied."""

    source: str
    """As SAFELABEL_TEXT_ENCODER."""

    def chosen(self, report: Report) -> EncoderId | None:
        return None if self.source.lower() == "none" else _identify(self.source)

    def embed(self, encoder: EncoderId, texts: Sequence[str]) -> Vectors:
        return self.embed_and_keep(encoder, texts, lambda _: None)

    def embed_and_keep(self, encoder: EncoderId, texts: Sequence[str], report: Report) -> Vectors:
        network = self.network(encoder)
        return in_steps(
            encoder, texts, lambda some: dict(zip(some, network.embed(some), strict=True)), report
        )

    def network(self, encoder: EncoderId) -> Network:
        # The name may have moved on since the fit.
        is_its_name = self.source == encoder.name and not folder_named(self.source)
        source = encoder.source if is_its_name else self.source
        try:
            return _network(source, encoder.sha256)
        except EncoderUnavailableError as error:
            raise EncoderUnavailableError(
                f"The model needs the text encoder '{encoder.source}' with the SHA-256 "
                f"{encoder.sha256}. {error} `text_encoder` names a folder or a model on the hub "
                "that has it."
            ) from None


@lru_cache(maxsize=2)
def _identify(source: str) -> EncoderId:
    found = fetch(source, lambda _: None)
    return EncoderId.of(found, Network(found.name, found.files).width)


@lru_cache(maxsize=2)
def _network(source: str, sha256: str) -> Network:
    found = fetch(source, lambda _: None, sha256)
    if found.files.sha256 != sha256:
        raise EncoderUnavailableError(f"'{found.name}' has other files.")
    return Network(found.name, found.files)
