"""What small requests can cost the API, and how long its probes wait meanwhile.

Each goes to a fresh process, under a cap on its memory and processor time.
"""

import argparse
import gzip
import resource
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import httpx
import psutil

from benchmarks.costly.requests import REQUESTS, Sent
from benchmarks.costly.tables import TABLES
from benchmarks.service import Server, running

_CAP_SECONDS = 300


def send(server: Server, sent: Sent) -> str:
    answer = server.http.post(sent.path, content=sent.body, headers=sent.headers)
    return f"{len(sent.body) / 1e3:,.0f} KB | {answer.status_code}, {len(answer.content):,} bytes"


def upload(server: Server, table: bytes) -> str:
    return send(server, Sent("/v1/datasets/empty/batches?dry_run=true", table, {}))


def predict(server: Server, table: bytes) -> str:
    return send(server, Sent("/v1/models/d/versions/1/predict", table, {}))


def gzip_uploads(server: Server) -> str:
    table = gzip.compress(b"x,label\n" + b"1,a\n" * 370_000)
    with ThreadPoolExecutor(45) as pool:
        return " or ".join(set(pool.map(partial(upload, server), [table] * 45)))


def long_polls(server: Server, *, hang_up: bool) -> str:
    head = f"Host: localhost\r\nAuthorization: {server.authorization}"
    request = f"GET {server.submit('d')}?wait=600 HTTP/1.1\r\n{head}\r\n\r\n".encode()
    with ExitStack() as clients:
        for _ in range(500):
            client = socket.create_connection(("127.0.0.1", server.http.base_url.port))
            clients.enter_context(client).sendall(request)
        time.sleep(2)
        if hang_up:
            clients.close()
        time.sleep(8)
    return "– | None in 10 s"


CASES: dict[str, Callable[[], Callable[[Server], str]]] = {
    **{name: lambda make=make: partial(send, sent=make()) for name, make in REQUESTS.items()},
    **{name: lambda make=make: partial(upload, table=make()) for name, make in TABLES.items()},
    **{
        f"{name}, to predict": lambda make=make: partial(predict, table=make())
        for name, make in TABLES.items()
    },
    "500 long polls whose clients hang up": lambda: partial(long_polls, hang_up=True),
    "500 long polls whose clients stay": lambda: partial(long_polls, hang_up=False),
    "45 gzip uploads of 370,000 rows at once": lambda: gzip_uploads,
}


@contextmanager
def slowest_probe(server: Server) -> Iterator[list[float]]:
    waits, stop = [0.0], Event()

    def keep_probing() -> None:
        with httpx.Client(base_url=server.http.base_url, timeout=600, trust_env=False) as http:
            while not stop.wait(0.1):
                for probe in ("live", "ready"):
                    start = time.perf_counter()
                    http.get(f"/health/{probe}").raise_for_status()
                    waits[0] = max(waits[0], time.perf_counter() - start)

    with ThreadPoolExecutor() as pool:
        probing = pool.submit(keep_probing)
        try:
            yield waits
        finally:
            stop.set()
        probing.result()


def measure(server: Server, case: Callable[[Server], str], cap_mb: int) -> str:
    process = psutil.Process(server.pid)
    process.rlimit(resource.RLIMIT_DATA, (cap_mb * 2**20, cap_mb * 2**20))
    process.rlimit(resource.RLIMIT_CPU, (_CAP_SECONDS, _CAP_SECONDS))
    server.call("POST", "/v1/models/d/versions/1/predict", content=b"x\n1\n")
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # The peak starts again from here.
    memory, seconds = _peak_megabytes(server.pid), sum(process.cpu_times()[:2])
    with slowest_probe(server) as wait:
        outcome = case(server)
    memory, seconds = _peak_megabytes(server.pid) - memory, sum(process.cpu_times()[:2]) - seconds
    return f"{outcome} | {seconds:.2f} s | {memory:,} MB | {wait[0]:.2f} s"


def _peak_megabytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1_024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases that have one of these")
    parser.add_argument("--cap-mb", type=int, default=8_192, help="on the API's data segment")
    arguments = parser.parse_args()
    words = arguments.words or [""]
    table = "id,x,label\n" + "".join(f"r{n},{n % 2 + n % 7 / 9},{'ab'[n % 2]}\n" for n in range(40))
    with TemporaryDirectory() as home:
        serve = partial(running, SAFELABEL_HOME=home, SAFELABEL_DATABASE_URL="")
        with serve(["safelabel", "serve"]) as server:
            for name in ("d", "reviewed"):
                server.upload(name, table.encode())
            server.call("POST", "/v1/datasets", json={"name": "empty"})
            server.train("d", method="rls")
        print(
            "| Request | Sent | Answer | CPU | More memory | Slowest probe |\n" + "|---" * 6 + "|"
        )
        for name, prepare in CASES.items():
            if any(word in name for word in words):
                case = prepare()
                with serve(["safelabel", "serve", "--workers=0"]) as server:
                    print(f"| {name} | {measure(server, case, arguments.cap_mb)} |", flush=True)


if __name__ == "__main__":
    main()
