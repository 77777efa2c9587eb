"""Upload, train, predict and infer with what openapi-python-client made. Must pass mypy."""

import csv
import json
import sys
from io import BytesIO
from pathlib import Path

from safelabel_client import AuthenticatedClient, models
from safelabel_client.api.datasets import append_batch, create_dataset, get_dataset
from safelabel_client.api.jobs import get_job, submit_job
from safelabel_client.api.open_inference_protocol import infer
from safelabel_client.api.predictions import predict
from safelabel_client.types import File

url, key, name = sys.argv[1:4]
wine, new_wines = (Path(path).read_bytes() for path in sys.argv[4:])
client = AuthenticatedClient(url, key, raise_on_unexpected_status=True)

new = list(csv.DictReader(new_wines.decode().splitlines()))
columns = [column for column in new[0] if column != "id"]
rows = [models.Row.from_dict({column: float(row[column]) for column in columns}) for row in new]
header, first = new_wines.splitlines(keepends=True)[:2]

dataset = create_dataset.sync(client=client, body=models.NewDataset(name=name))
assert isinstance(dataset, models.DatasetAnswer), dataset
uploads: list[File | models.Rows | models.AppendBatchFilesBody] = [
    File(BytesIO(wine)),
    models.Rows(rows[1:3]),
    models.AppendBatchFilesBody(File(BytesIO(header + first), "one.csv")),
]
for number, upload in enumerate(uploads):
    batch = append_batch.sync(name, client=client, body=upload, idempotency_key=f"{name}{number}")
    assert isinstance(batch, models.BatchAnswer), batch

job = submit_job.sync(client=client, body=models.NewJob(dataset=name, model=name, method="rls"))
while isinstance(job, models.JobAnswer) and job.status in ("queued", "running"):
    job = get_job.sync(job.id, client=client, wait=30)


def predicted(body: File | models.Rows | models.PredictFilesBody) -> list[models.RowPrediction]:
    answer = predict.sync(name, "latest", client=client, body=body)
    assert isinstance(answer, models.Predictions), (answer, job)
    return answer.predictions


answers = {
    "rows": predicted(models.Rows(rows)),
    "file": predicted(File(BytesIO(new_wines))),
    "form": predicted(models.PredictFilesBody(File(BytesIO(new_wines), "new.csv"))),
}
inputs = [
    models.RequestInput(
        column, [len(rows)], models.RequestInputDatatype.FP64, data=[row[column] for row in rows]
    )
    for column in columns
]
inferred = infer.sync(name, client=client, body=models.InferenceRequest(inputs))
assert isinstance(inferred, models.InferenceResponse), inferred
refusal = get_dataset.sync("nothing", client=client)
assert isinstance(refusal, models.Problem), refusal

labels = {way: [row.label for row in answer] for way, answer in answers.items()}
seen = {
    "labels": labels | {"tensors": inferred.outputs[0].data},
    "probabilities": [row.probabilities.to_dict() for row in answers["rows"]],
    "refusal": refusal.detail,
}
print(json.dumps(seen))
