"""Real safelabel processes that share one database."""

import io
import os
import subprocess
import sys
import time
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil
import pytest

from safelabel.cli import main
from tests.support.api import Api
from tests.support.postgres import free_port

SAFELABEL = Path(sys.executable).with_name("safelabel")


def wait_until(condition, what, seconds=90, every=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(every)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Cluster:
    def __init__(self, folder, database_url=None, program=SAFELABEL):
        self.folder, self._program, self._processes = folder, program, []
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SAFELABEL_")}
        self.environment = inherited | {
            "SAFELABEL_HOME": str(folder / "home"),
            "SAFELABEL_DATABASE_URL": database_url or "",
            "SAFELABEL_WORKER_TIMEOUT_SECONDS": "3",
            "SAFELABEL_TEXT_ENCODER": "none",
        }

    def start(self, *arguments, **settings):
        log = self.folder / f"{arguments[0]}-{len(self._processes)}.log"
        with log.open("w") as output:
            process = psutil.Popen(
                [self._program, *arguments],
                env=self._with(settings),
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self._processes.append(process)
        return process

    def run(self, *arguments, **settings):
        return subprocess.run(
            [self._program, *map(str, arguments)],
            env=self._with(settings),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=150,
        )

    def call(self, *arguments, **settings):
        """As `run`, in this process, for a command that only calls a service. It saves a second."""
        with (
            patch.dict(os.environ, self._with(settings)),
            patch("sys.argv", ["safelabel", *map(str, arguments)]),
            chdir(self.folder),
            warnings.catch_warnings(),
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
            pytest.raises(SystemExit) as ending,
        ):
            main()
        code, said = ending.value.code, err.getvalue()
        return subprocess.CompletedProcess(
            arguments, int(bool(code)), out.getvalue(), code if isinstance(code, str) else said
        )

    def serve(self, workers=1, **settings):
        """An API on a free port, once it is ready, called with the owner's key if it made one.

        Its `process` is the server's.
        """
        port = free_port()
        process = self.start("serve", f"--port={port}", f"--workers={workers}", **settings)
        http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=180, trust_env=False)
        # These tests are about processes, so unless they name a method they take the quickest.
        api = Api(http, method="rls")
        api.process, api.url = process, f"http://127.0.0.1:{port}"

        def is_ready():
            assert process.poll() is None, process.log.read_text()
            with suppress(httpx.TransportError):
                return api.http.get("/health/ready", timeout=2).is_success

        wait_until(is_ready, "the API is ready", every=0.1)
        if (file := self.folder / "home" / "key").exists():
            api.key = file.read_text().strip()
            api.http.headers["Authorization"] = f"Bearer {api.key}"
        return api

    def close(self):
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                for member in (process, *process.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()
            print(process.log.name, process.log.read_text()[-3_000:], sep="\n")
        # pytest keeps the folders of its last runs, and this is by far their largest file.
        (self.folder / "home" / "reserve").unlink(missing_ok=True)

    def _with(self, settings):
        named = {f"SAFELABEL_{name.upper()}": str(value) for name, value in settings.items()}
        return self.environment | named
