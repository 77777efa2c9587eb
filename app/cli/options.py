"""Arguments that the client commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_URL = "http://127.0.0.1:8000"

TableFile = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, help="CSV, JSON, JSON Lines or Parquet.")
]
Url = Annotated[str, typer.Option(envvar="SAFELABEL_URL", help="Where the service runs.")]
ApiKey = Annotated[
    str | None, typer.Option(envvar="SAFELABEL_API_KEY", help="If the service asks for one.")
]
