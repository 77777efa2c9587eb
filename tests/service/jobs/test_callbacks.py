import base64

import pytest
from pydantic import SecretStr
from standardwebhooks import Webhook, WebhookVerificationError

from safelabel.errors import SetupError
from safelabel.service.jobs import callbacks
from safelabel.settings import load_settings
from tests.support.api import ok, refusal, two_clusters
from tests.support.receiver import Receiver

SECRET = "a secret of both sides"


@pytest.fixture
def overrides(receiver):
    return {"callback_hosts": receiver.host, "callback_secret": SECRET}


@pytest.fixture
def job(api, receiver):
    api.create(two_clusters())
    return ok(api.submit(callback_url=f"http://{receiver.host}/done?token=1"))


def state(api, job):
    return api.get(f"/v1/jobs/{job['id']}")["callback"]


@pytest.mark.both_databases
def test_an_ended_job_is_told_once_with_a_signature_that_a_library_accepts(
    api, db, settings, receiver, job
):
    callbacks.send_due(db, settings)
    assert (receiver.calls, state(api, job)["status"]) == ([], "waiting")

    ended = api.finish(job)
    for _ in range(2):
        callbacks.send_due(db, settings)

    ((path, headers, body),) = receiver.calls
    assert path == "/done?token=1"
    assert Webhook(SECRET.encode()).verify(body, headers) | {"callback": ended["callback"]} == ended
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET.encode()).verify(body.replace(b"succeeded", b"failed"), headers)
    assert state(api, job) == {"status": "delivered", "attempts": 1, "error": None}


def test_a_redirect_is_not_followed_but_retried_until_the_attempts_run_out(
    api, db, settings, receiver, job, monkeypatch
):
    monkeypatch.setattr(callbacks, "PAUSES", (0, 0))
    receiver.status = 307
    api.post(f"/v1/jobs/{job['id']}/cancel")

    callbacks.send_due(db, settings)

    assert [path for path, _, _ in receiver.calls] == ["/done?token=1"] * 3
    assert b'"status":"cancelled"' in receiver.calls[0][2]
    assert state(api, job) == {
        "status": "failed",
        "attempts": 3,
        "error": "The receiver answered 307.",
    }


def test_a_host_that_has_left_the_list_is_not_called(api, db, settings, receiver, job):
    api.finish(job)

    callbacks.send_due(db, settings.model_copy(update={"callback_hosts": frozenset()}))

    assert receiver.calls == []
    assert "SAFELABEL_CALLBACK_HOSTS" in state(api, job)["error"]


def test_an_unlisted_host_or_port_is_refused_by_name(api, receiver):
    api.create(two_clusters())

    with Receiver() as other:
        for url, words in (
            (f"http://{other.host}/", repr(other.host)),
            (f"http://{other.host}/#@{receiver.host}", repr(other.host)),
            (f"http://{receiver.host}@{other.host}/", "without a user"),
            (f"ftp://{receiver.host}/", "https://host/path"),
            ("", "https://host/path"),
        ):
            assert words in refusal(api.submit(callback_url=url))
    assert api.get("/v1/jobs")["items"] == []


@pytest.mark.parametrize("overrides", [{}])
def test_by_default_no_host_is_listed(api, receiver):
    api.create(two_clusters())

    assert repr(receiver.host) in refusal(api.submit(callback_url=f"http://{receiver.host}/"))


@pytest.mark.parametrize("padding", ["=", ""])
def test_a_whsec_secret_works_in_the_library_as_it_is(api, db, settings, receiver, job, padding):
    secret = "whsec_" + base64.b64encode(bytes(range(224, 256))).decode().replace("=", padding)
    api.post(f"/v1/jobs/{job['id']}/cancel")

    callbacks.send_due(db, settings.model_copy(update={"callback_secret": SecretStr(secret)}))

    ((_, headers, body),) = receiver.calls
    assert Webhook(secret).verify(body, headers)["id"] == job["id"]


def test_the_time_limit_is_for_the_whole_call(api, db, settings, receiver, job, monkeypatch):
    monkeypatch.setattr(callbacks, "_TIMEOUT_SECONDS", 0.5)
    receiver.dawdles = True
    api.post(f"/v1/jobs/{job['id']}/cancel")

    callbacks.send_due(db, settings)

    assert state(api, job)["error"] == "No answer came within 0.5 s."


@pytest.mark.parametrize("overrides", [{"callback_hosts": "127.0.0.1", "callback_secret": SECRET}])
def test_the_authority_in_ssl_cert_file_is_trusted(api, db, settings, tmp_path, monkeypatch):
    api.create(two_clusters())

    def called(url):
        job = ok(api.submit(callback_url=url))
        api.post(f"/v1/jobs/{job['id']}/cancel")
        callbacks.send_due(db, settings)
        return state(api, job)["error"]

    with Receiver(certificate=tmp_path / "own.pem") as receiver:
        assert "ConnectError" in called(url := f"https://{receiver.host}/")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
        assert "SSL_CERT_FILE" in called(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        assert called(url) is None


@pytest.mark.parametrize("secret", ["", "x", "whsec_", "whsec_" + "A" * 20, "whsec_" + "!" * 40])
def test_hosts_need_a_secret_that_cannot_be_guessed(monkeypatch, secret):
    monkeypatch.setenv("SAFELABEL_CALLBACK_HOSTS", "127.0.0.1")
    monkeypatch.setenv("SAFELABEL_CALLBACK_SECRET", secret)

    with pytest.raises(SetupError, match="SAFELABEL_CALLBACK_SECRET"):
        load_settings()
