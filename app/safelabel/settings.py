"""Everything that an operator can set, each as an environment variable `SAFELABEL_<NAME>`."""

import base64
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from safelabel.errors import SetupError
from safelabel.onnx_runtime import offers_gpu

MEGABYTE = 2**20
DEFAULT_HOME = Path("~/.safelabel")

Auth = Literal["loopback", "keys", "none"]

_SHORTEST_SIGNING_KEY = 16
_OWN_PATHS = ("v1", "v2", "health", "metrics", "docs", "static")


class TableLimits(BaseModel, use_attribute_docstrings=True):
    max_upload_mb: PositiveInt = 2_048
    """The largest upload, both as it is sent and once it is unpacked."""
    max_rows: PositiveInt = 20_000_000
    """The most rows in one request."""
    max_columns: PositiveInt = 20_000
    """The most columns in a table, and the most numbers in one vector."""
    max_cells: PositiveInt = 1_000_000_000
    """The most rows times columns in one request."""
    max_cell_length: PositiveInt = 1_000_000
    """The most characters in one cell."""
    max_classes: PositiveInt = 10_000
    """The most classes in a dataset."""
    max_json_depth: PositiveInt = 32
    """The deepest nesting in a JSON row."""


class Settings(BaseSettings, TableLimits):
    """The manual's page of settings is made from the fields' docstrings."""

    model_config = SettingsConfigDict(
        env_prefix="SAFELABEL_", env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    home: Path = DEFAULT_HOME
    """The folder for the SQLite database and the owner's key."""
    database_url: SecretStr | None = None
    """`postgresql://user:password@host/database`, to use PostgreSQL and not SQLite."""
    path_prefix: str = ""
    """The path under which a proxy serves the API, such as `/safelabel`."""
    auth: Auth = "keys"
    """Who needs a key: everyone (`keys`), all but this machine (`loopback`), or nobody (`none`)."""
    keep_alive_seconds: PositiveInt = 620
    """How long an idle connection stays open. Keep it above the load balancer's idle time."""

    max_queued_jobs: PositiveInt = 1_000
    """Past this, a submission gets 429. Simultaneous ones on PostgreSQL can pass it by a few."""
    model_cache_mb: PositiveInt = 1_024
    """The models that each API process keeps loaded, by their stored size. A larger model is
    loaded again for each request."""

    text_encoder: str = "Xenova/all-MiniLM-L6-v2"
    """The model that reads text: `name` or `name@revision` on the hub, a folder, or `none`."""
    text_encoder_gpu: bool = False
    """Whether to run the text encoder on an NVIDIA GPU."""

    job_timeout_seconds: PositiveFloat = 6 * 3_600
    """A job fails once it has worked for so long."""
    job_memory_mb: PositiveInt | None = None
    """The most memory that a job may take. Without it, the machine's is the limit."""
    retraining_cache_mb: int = Field(512, ge=0)
    """How much of its work each worker keeps, to retrain sooner."""
    worker_timeout_seconds: float = Field(15, ge=1)
    """A worker that is silent for so long loses its job. Give all processes the same value."""

    callback_hosts: Annotated[frozenset[str], NoDecode] = frozenset()
    """Each `host` or `host:port` that a callback may go to, with commas between."""
    callback_secret: SecretStr = SecretStr("")
    """The key that signs callbacks, of at least 16 bytes."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug`, `info`, `warning` or `error`. At `debug`, tracebacks may quote rows."""
    log_format: Literal["json", "text"] | None = None
    """`json` or `text`. Without it, a terminal gets text and anything else JSON."""

    @property
    def home_folder(self) -> Path:
        return self.home.expanduser().resolve()

    @field_validator("path_prefix")
    @classmethod
    def _normalise(cls, prefix: str) -> str:
        if not (path := prefix.strip("/")):
            return ""
        steps = path.split("/")
        if not all(re.fullmatch(r"[\w~-][\w.~-]*", step, re.ASCII) for step in steps):
            raise ValueError("give a path of letters, digits and `-._~`, such as /safelabel")
        # A path from which the proxy stripped such a prefix would seem to have it still.
        if steps[0] in _OWN_PATHS:
            raise ValueError(f"the service's own paths begin with /{steps[0]}, so this cannot")
        return f"/{path}"

    @field_validator("auth")
    @classmethod
    def _demand_keys_behind_a_proxy(cls, auth: Auth, known: ValidationInfo) -> Auth:
        return "keys" if auth == "loopback" and known.data.get("path_prefix") else auth

    @field_validator("text_encoder_gpu")
    @classmethod
    def _require_provider(cls, on_gpu: bool) -> bool:
        if on_gpu and not offers_gpu():
            raise ValueError(
                "this onnxruntime has no CUDA provider. Install `onnxruntime-gpu` instead"
            )
        return on_gpu

    @field_validator("callback_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("callback_secret")
    @classmethod
    def _require_strong(cls, secret: SecretStr, known: ValidationInfo) -> SecretStr:
        if known.data.get("callback_hosts") and not secret.get_secret_value():
            raise ValueError("callbacks are signed, so SAFELABEL_CALLBACK_HOSTS needs it")
        if secret.get_secret_value() and len(signing_key(secret)) < _SHORTEST_SIGNING_KEY:
            raise ValueError(
                f"a secret of under {_SHORTEST_SIGNING_KEY} bytes can be guessed. Make one with "
                "`echo whsec_$(openssl rand -base64 32)`"
            )
        return secret


def signing_key(secret: SecretStr) -> bytes:
    """Standard Webhooks writes a key as `whsec_` and its base64. Another secret is its own key."""
    text = secret.get_secret_value()
    if not text.startswith("whsec_"):
        return text.encode()
    encoded = text.removeprefix("whsec_")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise ValueError("what follows `whsec_` must be base64") from None


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"SAFELABEL_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise SetupError("; ".join(faults)) from None
