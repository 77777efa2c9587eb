"""The client for a running service. Of the service it imports only the shapes of answers."""

from safelabel.client.audit import Audit
from safelabel.client.jobs import Jobs
from safelabel.client.models import Models
from safelabel.schemas.common import Readiness


class Client(Jobs, Models, Audit):
    """Calls a running safelabel.

    Rows may be a DataFrame of pandas or polars, a list of dictionaries, or a file's path. A refusal
    raises `ServiceError` with the service's message, and its warnings are `SafelabelWarning`s.

    Parameters
    ----------
    url, api_key : str, optional
        By default SAFELABEL_URL and SAFELABEL_API_KEY. Without them it calls the running `serve`
        of your home folder, or else http://127.0.0.1:8000. The key in that folder is sent to that
        `serve` alone.
    frames : {"pandas", "polars"}, optional
        For tables that come back. By default the first that is installed. Predictions come in
        the library of their rows.
    retries : int
        How often a request is sent again after an outage, if that cannot do its work twice.
    progress : bool
        Whether to show a bar while a job runs or a large file is sent.
    """

    def health(self) -> Readiness:
        return self._service.get(Readiness, "/health/ready")

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._service.read("GET", "/metrics").decode()
