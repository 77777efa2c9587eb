"""Import each route's generated function, and have those that only read parse a real answer."""

import json
import re
import sys
from importlib import import_module

from safelabel_client import AuthenticatedClient

url, key, name = sys.argv[1:]
client = AuthenticatedClient(url, key, raise_on_unexpected_status=True)
http = client.get_httpx_client()


def first_id(path):
    return http.get(path).json()["items"][0]["id"]


known = {
    "name": name,
    "version": "1",
    "batch_id": first_id(f"/v1/datasets/{name}/batches"),
    "job_id": first_id("/v1/jobs"),
    "sample_id": first_id(f"/v1/models/{name}/versions/1/samples"),
    "base": "1",
}
statuses = {}
for operations in http.get("/openapi.json").json()["paths"].values():
    for method, operation in operations.items():
        section = re.sub(r"\W", "_", operation["tags"][0].lower())
        route = import_module(f"safelabel_client.api.{section}.{operation['operationId']}")
        if method == "get":
            needed = [each["name"] for each in operation.get("parameters", ()) if each["required"]]
            answer = route.sync_detailed(client=client, **{each: known[each] for each in needed})
            statuses[operation["operationId"]] = answer.status_code
print(json.dumps(statuses))
