import subprocess
import sys

# The lock is held as it is during `wait`, or during an earlier handler's `set`.
SIGNALLED_WHILE_LOCKED = """
import signal, threading
from safelabel.processes import signal_safe_setter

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
