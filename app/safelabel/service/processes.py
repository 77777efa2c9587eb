"""Starting safelabel's own processes, stopping them, and tying their lives to the parent's."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

_PARENT = "_SAFELABEL_PARENT"
_PR_SET_PDEATHSIG = 1

BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
"""Each numeric library reads one of these, once, when it is imported."""

SLEEPING_THREADS = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
"""NumPy, SciPy and faiss each have a thread pool that spins while idle. On a busy machine they
fight over the cores, and a fit takes ten times as long.
"""


def child_command(module: str, *arguments: str) -> list[str]:
    # Without -P, a safelabel.py in the user's folder would be imported in our place.
    return [sys.executable, "-P", "-m", module, *arguments]


def child_environment() -> dict[str, str]:
    return {**os.environ, _PARENT: str(os.getpid())}


def follow_parent(ending: signal.Signals) -> None:
    """If safelabel started this process, have it signalled when that parent dies.

    On Linux the parent is the thread that started it, so that thread must outlive the child.
    The signal may come many times, as the parent's threads die one by one.
    """
    parent = os.environ.pop(_PARENT, None)
    if parent is None:
        return
    if sys.platform == "linux":
        # The kernel can do this even while a solver holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(ending))

    def watch() -> None:
        while os.getppid() == int(parent):
            time.sleep(0.5)
        os.kill(os.getpid(), ending)

    threading.Thread(target=watch, name="follow-parent", daemon=True).start()


def signal_safe_setter(event: threading.Event) -> Callable[[], None]:
    """What a signal handler calls in place of `event.set`.

    A handler may interrupt code that holds the event's lock, such as an earlier handler, and
    would then wait for ever. `SimpleQueue.put` is made to be interrupted.
    """
    requests: SimpleQueue[None] = SimpleQueue()

    def relay() -> None:
        requests.get()
        event.set()

    threading.Thread(target=relay, name="relay-signal", daemon=True).start()
    return lambda: requests.put(None)


@contextmanager
def importing() -> Iterator[None]:
    """Modules are never garbage, and looking for it among them takes a fifth of a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
