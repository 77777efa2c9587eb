"""What the client does by itself, against a plain HTTP server."""

from email.utils import formatdate
from types import SimpleNamespace

import pytest

from safelabel import Client
from safelabel.client import connection
from safelabel.errors import SafelabelError, ServiceError
from tests.support.receiver import Receiver

NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("header", "pauses"),
    [
        ("7", [7, 7]),
        (formatdate(NOW + 40, usegmt=True), [40, 40]),
        (formatdate(NOW - 40, usegmt=True), [0.5, 1]),
        ("soon", [0.5, 1]),
        ("86400", []),
    ],
)
def test_it_waits_as_long_as_retry_after_asks(receiver, monkeypatch, header, pauses):
    slept = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=slept.append, time=lambda: NOW))
    receiver.status, receiver.headers = 429, {"Retry-After": header}

    with pytest.raises(ServiceError, match="429"):
        Client(receiver.host, retries=2).metrics()

    assert (slept, len(receiver.calls)) == (pauses, len(pauses) + 1)


def test_it_trusts_the_authority_in_ssl_cert_file(tmp_path, monkeypatch):
    with Receiver(certificate=tmp_path / "own.pem") as receiver:
        url = f"https://{receiver.host}"
        with pytest.raises(ServiceError, match="CERTIFICATE_VERIFY_FAILED"):
            Client(url).metrics()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        assert Client(url).metrics() == ""

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    with pytest.raises(ServiceError, match="SSL_CERT_FILE"):
        Client(url)


def test_predictions_never_overwrite_their_input(receiver, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("x\n1\n")
    (tmp_path / "soft.csv").symlink_to(rows)
    (tmp_path / "hard.csv").hardlink_to(rows)
    (tmp_path / "here").symlink_to(tmp_path)

    for name in ("rows.csv", "soft.csv", "hard.csv", "here/rows.csv"):
        for source, target in ((rows, tmp_path / name), (str(tmp_path / name), str(rows))):
            with pytest.raises(SafelabelError, match="overwrite the input"):
                Client(receiver.host).save_predictions("m", source, target, 1)

    assert rows.read_text() == "x\n1\n"
