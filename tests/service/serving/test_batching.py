"""Small requests that arrive together."""

import asyncio

import httpx
import pandas as pd
from sklearn.datasets import load_digits

from safelabel.learning.auto.model import AutoModel


def test_each_gets_the_very_answer_that_it_would_get_alone(api, monkeypatch):
    features, truth = load_digits(return_X_y=True)
    table = pd.DataFrame(features[:700]).add_prefix("x")
    rows = table[-40:].to_dict("records")
    api.create(table[:-40].assign(label=pd.Series(truth[:100]).astype(str)).to_parquet())
    path = f"{api.train(method='auto')}/predict"
    bodies = [{"rows": [row | {"id": str(at)}]} for at, row in enumerate(rows)]
    bodies[3] = {"rows": [rows[0], rows[1] | {"x20": 1e9}, rows[2]]}
    bodies[5] = {"rows": [{"x0": 1}]}
    alone = [api.http.post(path, json=body) for body in bodies]
    sizes, predict = [], AutoModel.predict
    monkeypatch.setattr(
        AutoModel, "predict", lambda *given: sizes.append(len(given[1])) or predict(*given)
    )

    async def all_at_once():
        transport = httpx.ASGITransport(api.http.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return await asyncio.gather(*(http.post(path, json=body) for body in bodies))

    together = api.http.portal.call(all_at_once)

    assert max(sizes) == 16
    assert [each.status_code for each in together] == [200] * 5 + [422] + [200] * 34
    assert [each.json() for each in together] == [each.json() for each in alone]
