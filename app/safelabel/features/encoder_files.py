"""An encoder's files: fetching them from a folder or the model hub, and reading what they ask for.

The layout is sentence-transformers', with the network as ONNX.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

from pydantic import BaseModel, PositiveInt

from safelabel.errors import SafelabelError
from safelabel.onnx_runtime import model_message

logger = logging.getLogger(__name__)

Report = Callable[[float], None]
Read = Callable[[str], bytes | None]
"""Gives one of a model's files by its path, or None if the model has no such file."""

TOKENIZER, WEIGHTS = "tokenizer.json", "model.onnx"
SENTENCE_OUTPUT = "sentence_embedding"

_DEFAULT = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_COMMIT = "751bff37182d3f1213fa05d7196b954e230abad9"
_DEFAULT_SHA256 = "f6da9f44fa963a10996f43db4ece3b97750afee0f0a16d6f0c9f5137f4e3e136"

_MOST_TOKENS = 1_024
"""About what the characters that are read come to. Attention's memory grows with its square."""
_MOST_SECONDS_TO_ANSWER = 60
_LENGTH_BYTES = 8
_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_LAYERS = {"Dense", "Normalize"}
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_POSITIONS_FOLLOW_PADDING = ("roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "mpnet")


class EncoderUnavailableError(SafelabelError):
    """The encoder cannot be had. Users read the message, so it holds no path of the server's."""


class Layer(BaseModel, extra="forbid"):
    """A dense layer, if it has `weights`, and then its activation."""

    weights: str | None = None
    activation: Literal["Identity", "Tanh", "ReLU", "Normalize"]


class Config(BaseModel, extra="forbid"):
    """How a text becomes a vector. Stored encoders leave out the defaults, so none may change."""

    prompt: str = ""
    lower_case: bool = False
    most_tokens: PositiveInt = 256
    first_position: int = 0
    external_data: list[str] = []
    output: str | None = None
    """By default the first that has a vector for each token."""
    pooling: list[str] = ["mean"]
    pools_prompt: bool = True
    layers: list[Layer] = []
    most_dimensions: PositiveInt | None = None


@dataclass(frozen=True)
class EncoderFiles:
    """All that vectors depend on, as bytes. Models and kept vectors record their hash.

    An encoder with the default `Config` is the tokenizer's length, the tokenizer and the weights.
    Any other is a length of 0, a header's length, the header, and the files that it lists.
    """

    packed: bytes | bytearray

    @classmethod
    def pack(cls, config: Config, files: Mapping[str, bytes]) -> Self:
        if not (settings := config.model_dump(exclude_defaults=True)):
            return cls(b"".join([_length(files[TOKENIZER]), files[TOKENIZER], files[WEIGHTS]]))
        sizes = {name: len(files[name]) for name in sorted(files)}
        header = json.dumps({"config": settings, "sizes": sizes}, sort_keys=True).encode()
        contents = (files[name] for name in sizes)
        return cls(b"".join([_length(b""), _length(header), header, *contents]))

    def unpack(self) -> tuple[Config, dict[str, memoryview]]:
        first, rest = _split(memoryview(self.packed))
        if first:
            return Config(), {TOKENIZER: first, WEIGHTS: rest}
        text, rest = _split(rest)
        header, files = json.loads(bytes(text)), {}
        for name, size in header["sizes"].items():
            files[name], rest = rest[:size], rest[size:]
        return Config.model_validate(header["config"]), files

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.packed).hexdigest()


def _length(part: bytes) -> bytes:
    return len(part).to_bytes(_LENGTH_BYTES)


def _split(data: memoryview) -> tuple[memoryview, memoryview]:
    end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES])
    return data[_LENGTH_BYTES:end], data[end:]


@dataclass(frozen=True)
class Fetched:
    name: str
    revision: str | None
    files: EncoderFiles


def fetch(source: str, report: Report, sha256: str | None = None) -> Fetched:
    """`source` is a folder, or `name` or `name@revision` on the hub.

    `report` is told the share that has been downloaded. `sha256` is that of a trained model's
    encoder, which may have been used without its configuration.
    """
    folder = folder_named(source)
    return _read_folder(folder, sha256) if folder else _download(source, report, sha256)


def folder_named(source: str) -> Path | None:
    """The folder that `source` names, whether or not it exists. None for a name on the hub."""
    slashes = source.partition("@")[0].count("/")
    is_path = source.startswith((".", "~", "/")) or "\\" in source or slashes > 1
    path = Path(source)
    # An unknown user or a closed parent is reported when the folder is read.
    with suppress(RuntimeError, OSError):
        path = path.expanduser().absolute()
        is_path = is_path or path.is_dir()
    return path if is_path else None


def refusal(name: str, fault: str) -> EncoderUnavailableError:
    return EncoderUnavailableError(f"The text encoder '{name}' cannot be used: {fault}.")


def _read_folder(folder: Path, sha256: str | None) -> Fetched:
    def read(path: str) -> bytes | None:
        return (folder / path).read_bytes() if (folder / path).is_file() else None

    subject = f"The text encoder's folder '{folder.name}'"
    try:
        if not folder.is_dir():
            raise EncoderUnavailableError(f"{subject} does not exist.")
        return Fetched(folder.name, None, _Reader(folder.name, read).files(sha256))
    except OSError as error:
        raise EncoderUnavailableError(f"{subject} cannot be read: {error.strerror}.") from error


class _Reader:
    """Follows one model's files, or refuses the model by what it cannot follow."""

    def __init__(self, name: str, read: Read) -> None:
        self._name, self._read = name, read
        self._files: dict[str, bytes] = {}

    def files(self, sha256: str | None) -> EncoderFiles:
        self._files[TOKENIZER] = self._required(TOKENIZER)
        for folder in ("onnx/", ""):
            if (weights := self._read(folder + WEIGHTS)) is not None:
                break
        else:
            raise refusal(self._name, f"it has neither onnx/{WEIGHTS} nor {WEIGHTS}")
        self._files[WEIGHTS] = weights
        if sha256 and (plain := EncoderFiles.pack(Config(), self._files)).sha256 == sha256:
            return plain
        try:
            config = self._config(self._graph(), folder)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            logger.warning("Cannot follow the text encoder %s: %r", self._name, error)
            fault = "its configuration is not in sentence-transformers' format"
            raise refusal(self._name, fault) from error
        return EncoderFiles.pack(config, self._files)

    def _graph(self) -> Any:
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

        with suppress(DecodeError):
            if (graph := model_message().FromString(self._files[WEIGHTS]).graph).output:
                return graph
        raise refusal(self._name, "its ONNX file cannot be loaded")

    def _config(self, graph: Any, graph_folder: str) -> Config:
        model, modules = self._json("config.json"), self._json("modules.json") or []
        transformer = self._json("sentence_bert_config.json")
        whole = self._json("config_sentence_transformers.json")
        if (kind := whole.get("model_type", "SentenceTransformer")) != "SentenceTransformer":
            raise refusal(self._name, f"it is a {kind}, which gives no sentence embeddings")
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        pooling_at = modules[kinds.index("Pooling")]["path"] if "Pooling" in kinds else "1_Pooling"
        pooling = self._json(f"{pooling_at}/config.json")
        prompt = _prompt(whole)
        pools_prompt = not prompt or pooling.get("include_prompt", True)
        vector: dict[str, Any]
        # Such an export holds every module, but cannot know how long a prompt is.
        if pools_prompt and any(output.name == SENTENCE_OUTPUT for output in graph.output):
            vector = {"output": SENTENCE_OUTPUT, "pooling": []}
        else:
            vector = {
                "output": self._token_output(graph, model),
                "layers": self._layers(modules, kinds),
                "pooling": self._pooling(pooling, is_required=bool(modules)),
            }
        return Config(
            prompt=prompt,
            lower_case=transformer.get("do_lower_case", False),
            most_tokens=self._most_tokens(model, transformer, bool(modules)),
            first_position=self._first_position(graph, model),
            external_data=self._external_data(graph, graph_folder),
            pools_prompt=pools_prompt,
            most_dimensions=whole.get("truncate_dim"),
            **vector,
        )

    def _token_output(self, graph: Any, model: dict[str, Any]) -> str | None:
        shapes = {each.name: each.type.tensor_type.shape.dim for each in graph.output}
        named = [name for name in shapes if name in _TOKEN_OUTPUTS]
        heads = [each for each in model.get("architectures") or [] if re.search("For|LMHead", each)]
        # An export may name its output anything. Only its width then tells states from scores.
        widths = (0, model["hidden_size"]) if "hidden_size" in model else None
        unnamed = [
            name
            for name, shape in shapes.items()
            if "logits" not in name
            and len(shape) in (0, 3)
            and (shape[2].dim_value in widths if shape and widths else True)
            and (not heads or (widths and shape and shape[2].dim_value))
        ]
        if usable := named or unnamed:
            return None if usable[0] == graph.output[0].name else str(usable[0])
        outputs = ", ".join(map(repr, shapes))
        if heads or "logits" in outputs:
            raise refusal(self._name, f"it gives a classifier's logits ({outputs}), not embeddings")
        raise refusal(self._name, f"no output ({outputs}) has an embedding for each token")

    def _pooling(self, pooling: dict[str, Any], is_required: bool) -> list[str]:
        if is_required and not pooling:
            raise refusal(self._name, "its Pooling module has no config.json")
        flagged = [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(flag)]
        modes = pooling.get("pooling_mode") or flagged or "mean"
        modes = [modes] if isinstance(modes, str) else modes
        if unknown := set(modes) - set(_POOLING_FLAGS.values()):
            raise refusal(self._name, f"its pooling mode {min(unknown)!r} is not supported")
        return list(modes)

    def _layers(self, modules: list[dict[str, Any]], kinds: list[str]) -> list[Layer]:
        if modules and (kinds[:2] != ["Transformer", "Pooling"] or {*kinds[2:]} - _LAYERS):
            raise refusal(
                self._name,
                f"its modules are {', '.join(kinds)}. Only Transformer and Pooling, followed by "
                "Dense or Normalize, are supported",
            )
        layers = [
            self._dense(module["path"]) if kind == "Dense" else Layer(activation="Normalize")
            for module, kind in zip(modules[2:], kinds[2:], strict=True)
        ]
        # Every encoder's vectors are normalised in the end.
        return layers[:-1] if kinds[-1:] == ["Normalize"] else layers

    def _dense(self, folder: str) -> Layer:
        dense = json.loads(self._required(f"{folder}/config.json"))
        activation = dense.get("activation_function", "Tanh").rpartition(".")[2]
        if activation not in ("Identity", "Tanh", "ReLU"):
            raise refusal(self._name, f"the activation {activation} in {folder} is not supported")
        takes = dense.get("module_input_name", SENTENCE_OUTPUT)
        if dense.get("use_residual") or takes != SENTENCE_OUTPUT:
            raise refusal(self._name, f"{folder} is not a plain dense layer on the pooled vector")
        weights = f"{folder}/model.safetensors"
        self._files[weights] = self._required(weights)
        return Layer(weights=weights, activation=activation)

    def _most_tokens(
        self, model: dict[str, Any], transformer: dict[str, Any], has_modules: bool
    ) -> int:
        if stated := transformer.get("max_seq_length"):
            return int(min(stated, _MOST_TOKENS))
        tokenizer = self._json("tokenizer_config.json")
        limits = (tokenizer.get("model_max_length"), model.get("max_position_embeddings"))
        known = [limit for limit in limits if limit and limit > 0]
        return int(min([*known, _MOST_TOKENS if has_modules and known else Config().most_tokens]))

    def _first_position(self, graph: Any, model: dict[str, Any]) -> int:
        if all(each.name != "position_ids" for each in graph.input):
            return 0
        if "model_type" not in model:
            fault = "it takes position_ids, and no config.json has the model_type that numbers them"
            raise refusal(self._name, fault)
        follows_padding = model["model_type"] in _POSITIONS_FOLLOW_PADDING
        return int(model.get("pad_token_id", 1)) + 1 if follows_padding else 0

    def _external_data(self, graph: Any, folder: str) -> list[str]:
        entries = (entry for tensor in graph.initializer for entry in tensor.external_data)
        names = sorted({entry.value for entry in entries if entry.key == "location"})
        for name in names:
            self._files[name] = self._required(folder + name, ", the ONNX file's external data")
        return names

    def _json(self, path: str) -> Any:
        try:
            return json.loads(self._optional(path) or b"{}")
        except (json.JSONDecodeError, UnicodeError):
            raise refusal(self._name, f"its {path} is not JSON") from None

    def _required(self, path: str, what: str = "") -> bytes:
        if not (data := self._optional(path)):
            raise refusal(self._name, f"it has no {path}{what}")
        return data

    def _optional(self, path: str) -> bytes | None:
        if path.startswith("/") or ".." in PurePosixPath(path).parts:
            raise refusal(self._name, "it names a file outside its folder")
        return self._read(path)


def _prompt(config: dict[str, Any]) -> str:
    """The default one, or that for classifying, or the query's if no text may go without one."""
    prompts = {name.lower(): text for name, text in (config.get("prompts") or {}).items()}
    if default := config.get("default_prompt_name"):
        return str(prompts[default.lower()])
    is_required = any(prompts.get(name) for name in ("document", "passage", "corpus"))
    return str(prompts.get("classification") or (is_required and prompts.get("query")) or "")


def _download(source: str, report: Report, sha256: str | None) -> Fetched:
    # The hub's client reads its environment on import, which a program may have done already.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    name, _, revision = source.partition("@")
    if name == _DEFAULT and revision in ("", _DEFAULT_COMMIT):
        revision, sha256 = _DEFAULT_COMMIT, _DEFAULT_SHA256
    revision = revision or "main"
    with suppress(OSError, ValueError, EncoderUnavailableError):
        if sha256 and (at_hand := _from_hub(name, revision, sha256, None)).files.sha256 == sha256:
            return at_hand
    progress = _Progress(report)
    try:
        _require_answer(name, revision)
        return _from_hub(name, revision, sha256, progress)
    except EncoderUnavailableError:
        raise
    # The client's errors, its transports' and the disk's have no narrower base.
    except Exception as error:
        if progress.interruption:
            raise progress.interruption from None
        # The client's own cache may have the files from an earlier download.
        with suppress(OSError, ValueError):
            return _from_hub(name, revision, sha256, None)
        logger.warning("Cannot download the text encoder %s: %s", source, error)
        message = f"The text encoder '{source}' could not be downloaded: {_cause(error)}."
        raise EncoderUnavailableError(message) from error


def _require_answer(name: str, revision: str) -> None:
    """Retry only a hub that answers. A download would for minutes where packets are dropped."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(name, TOKENIZER, revision=revision)
    timeout = min(constants.HF_HUB_ETAG_TIMEOUT, _MOST_SECONDS_TO_ANSWER)
    try:
        get_hf_file_metadata(url, timeout=timeout)
    except errors.HfHubHTTPError as error:
        if error.response.status_code != 429 and not error.response.is_server_error:
            raise
        get_hf_file_metadata(url, timeout=timeout, retry_on_errors=True)


def _from_hub(
    name: str, revision: str, sha256: str | None, progress: "_Progress | None"
) -> Fetched:
    """Without `progress`, from the client's cache alone."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    def download(path: str, at: str) -> Path:
        bar = progress.bar() if progress and ".onnx" in path else _Progress(lambda _: None).bar()
        options: dict[str, Any] = {"local_files_only": not progress, "tqdm_class": bar}
        return Path(hf_hub_download(name, path, revision=at, **options))

    # The others are fetched by the first one's commit, in case the branch moves meanwhile.
    commit = download(TOKENIZER, revision).parent.name

    def read(path: str) -> bytes | None:
        try:
            return download(path, commit).read_bytes()
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            # A file that is merely not at hand might have changed the pooling. A hash will tell.
            is_absent = _status(error) == 404 or try_to_load_from_cache(name, path, None, commit)
            if is_absent or (sha256 and not progress):
                return None
            raise

    return Fetched(name, commit, _Reader(name, read).files(sha256))


def _status(error: BaseException | None) -> int | None:
    from huggingface_hub.errors import HfHubHTTPError

    if isinstance(error, HfHubHTTPError):
        return error.response.status_code
    return _status(error.__cause__) if error else None


def _cause(error: Exception) -> str:
    from huggingface_hub import errors

    match error, _status(error):
        case errors.OfflineModeIsEnabled(), _:
            return "HF_HUB_OFFLINE is set"
        case errors.HFValidationError(), _:
            return "that is neither a folder nor a valid name on the model hub"
        case errors.RevisionNotFoundError(), _:
            return "the model hub has no such revision of it"
        case errors.RemoteEntryNotFoundError(), _:
            return f"the model hub has no {TOKENIZER} for it"
        case _, 401 | 403 | 404:
            return "there is no such folder, and the model hub has no such model or denies access"
        case _, int(status):
            return f"the model hub answered with status {status}"
        case OSError(strerror=str(reason)), _:
            return f"the folder for downloads, HF_HOME, cannot be used ({reason})"
    return "the model hub could not be reached"


class _Progress:
    """Turns the client's progress bars into a share that only rises."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._share = 0.0
        # What `report` raised, as it does to stop a job. That is no fault of the hub's.
        self.interruption: Exception | None = None

    def bar(self) -> type:
        from huggingface_hub.utils.tqdm import tqdm

        advance = self._advance

        class Bar(tqdm):
            def __init__(self, **options: Any) -> None:
                super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float = 1) -> None:
                self.n += n
                if self.total:
                    advance(min(self.n / self.total, 1))

        return Bar

    def _advance(self, share: float) -> None:
        if share > self._share:
            self._share = share
            try:
                self._report(share)
            except Exception as error:
                self.interruption = error
                raise
