import subprocess
import sys

import pytest
import yaml

from safelabel.cli import operate
from safelabel.errors import SetupError
from tests.support.api import ROOT

# The lock is held as it is during `wait`, or during an earlier handler's `set`.
SIGNALLED_WHILE_LOCKED = """
import signal, threading
from safelabel.service.processes import signal_safe_setter

stopping = threading.Event()
stop = signal_safe_setter(stopping)
signal.signal(signal.SIGTERM, lambda *_: stop())
print(stopping.wait(0.05))
with stopping._cond:
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
print(stopping.wait())
"""


def test_a_signal_stops_a_process_that_holds_the_events_lock():
    command = [sys.executable, "-c", SIGNALLED_WHILE_LOCKED]

    result = subprocess.run(command, capture_output=True, text=True, timeout=30)

    assert result.stdout.split() == ["False", "True"], result.stderr


@pytest.mark.parametrize("command", [operate.serve, operate.worker, operate.migrate])
def test_on_windows_the_service_says_at_once_that_it_does_not_run(monkeypatch, command):
    monkeypatch.setattr(sys, "platform", "win32")

    with pytest.raises(SetupError, match="does not run on Windows"):
        command()


def test_compose_gives_postgresql_shared_memory():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]

    assert services["postgres"]["shm_size"] == "1gb"
