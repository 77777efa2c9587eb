"""A fresh service with default settings, for a benchmark to measure."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from safelabel.home import read_key


@dataclass(frozen=True)
class Server:
    http: httpx.Client
    pid: int

    @property
    def authorization(self) -> str:
        """The header's value, for requests that are not sent through `http`."""
        return self.http.headers.get("Authorization", "none")

    def call(self, verb: str, path: str, **options: Any) -> Any:
        answer = self.http.request(verb, path, **options)
        if answer.is_error:
            raise RuntimeError(f"{verb} {path}: {answer.status_code} {answer.text[:300]}")
        return answer.json()

    def upload(self, dataset: str, table: bytes, **settings: Any) -> None:
        self.call("POST", "/v1/datasets", json={"name": dataset, **settings})
        self.call("POST", f"/v1/datasets/{dataset}/batches", content=table)

    def submit(self, dataset: str, **job: Any) -> str:
        """Give the job's path."""
        body = {"dataset": dataset, "model": dataset, **job}
        return f"/v1/jobs/{self.call('POST', '/v1/jobs', json=body)['id']}"

    def train(self, dataset: str, **job: Any) -> str:
        """Give the path of the version."""
        ended = self.call("GET", self.submit(dataset, **job), params={"wait": 3_000})
        if ended["status"] != "succeeded":
            raise RuntimeError(f"The job is {ended['status']}: {ended['error']}")
        return f"/v1/models/{ended['model']}/versions/{ended['version']}"


@contextmanager
def running(command: list[str], **environment: str) -> Iterator[Server]:
    """Run a Python module that serves HTTP on the port that `--port` names."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-m", *command, f"--port={port}"],
            env=os.environ | environment,
            stdout=log,
            stderr=log,
        )
        http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3_600, trust_env=False)
        try:
            while not _answers(http):
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(log.read().decode())
                time.sleep(0.1)
            if (home := environment.get("SAFELABEL_HOME")) and (key := read_key(Path(home))):
                http.headers["Authorization"] = f"Bearer {key}"
            yield Server(http, process.pid)
        finally:
            process.terminate()
            process.wait()


@contextmanager
def safelabel(database_url: str = "", workers: int = 1, **environment: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as home:
        settings = {"SAFELABEL_HOME": home, "SAFELABEL_DATABASE_URL": database_url}
        command = ["safelabel", "serve", f"--workers={workers}"]
        with running(command, **settings, **environment) as server:
            yield server


def _answers(http: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return http.get("/openapi.json").is_success
    return False
