"""Running an encoder. Its libraries are imported on first use, so tables never load them."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safelabel.onnx_runtime import open_session
from safelabel.sentences.files import TOKENIZER, EncoderFiles, EncoderUnavailableError

logger = logging.getLogger(__name__)

_TOKENS_PER_BATCH = 2_048
_PROBE = "A few plain words, then 1,234 rarer ones: zygote, quixotic fjord! "
_ROUNDING = 1e-5


class Network:
    """A tokenizer and its ONNX model. Threads may share one."""

    def __init__(self, name: str, files: EncoderFiles, most_tokens: int) -> None:
        fault = f"its {TOKENIZER} cannot be read"
        try:
            self._tokenizer = _open_tokenizer(files.tokenizer, most_tokens)
            fault = "its ONNX file cannot be loaded"
            self._session = _open_session(files.weights)
            fault = f"its model does not give a vector for each of {most_tokens} tokens"
            self._inputs = {each.name: each.type for each in self._session.get_inputs()}
            outputs = self._session.get_outputs()
            self._output = next(each.name for each in outputs if len(each.shape) == 3)
            longest = self._tokenizer.encode(_PROBE * most_tokens).ids
            self.width: int = self._run([longest]).shape[1]
            self._can_batch = self._ignores_its_batch(longest)
        # Both libraries raise direct subclasses of Exception.
        except Exception as error:
            logger.warning("Cannot use the text encoder %s: %r", name, error)
            message = f"The text encoder '{name}' cannot be used: {fault}."
            raise EncoderUnavailableError(message) from error

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A batch holds texts of one length, so there is no padding to compute or to mask."""
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            if ids:
                by_length[len(ids)].append(row)
        vectors = np.zeros((len(texts), self.width), np.float32)
        for length, rows in by_length.items():
            size = max(_TOKENS_PER_BATCH // length, 1) if self._can_batch else 1
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                vectors[batch] = self._run([tokens[row] for row in batch])
        return vectors

    def _run(self, tokens: list[list[int]]) -> NDArray[np.float32]:
        ids = np.array(tokens)
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        feed = {
            name: offered[name].astype(np.int32 if kind == "tensor(int32)" else np.int64)
            for name, kind in self._inputs.items()
        }
        (states,) = self._session.run([self._output], feed)
        means = states.mean(axis=1, dtype=np.float64)
        norms = np.linalg.norm(means, axis=1, keepdims=True)
        return np.asarray(means / np.where(norms > 0, norms, 1), np.float32)

    def _ignores_its_batch(self, ids: list[int]) -> bool:
        """A quantised model may scale by the whole batch's range, and must then run row by row."""
        rows = [ids[start : start + 8] for start in (0, 4, 8, 12)]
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


def _open_session(weights: bytes) -> Any:
    threads = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return open_session(weights, int(threads) if threads.isdecimal() else 0)
