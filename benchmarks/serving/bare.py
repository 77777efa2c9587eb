"""The yardstick: a plain FastAPI route that serves a scikit-learn SVC."""

import os

import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


class Rows(BaseModel):
    rows: list[dict[str, float]]


def create_app() -> FastAPI:
    labeled = pd.read_parquet(os.environ["BENCHMARK_TABLE"]).dropna(subset="label")
    columns = labeled.columns.drop("label").tolist()
    model = make_pipeline(StandardScaler(), SVC()).fit(labeled[columns].to_numpy(), labeled.label)
    app = FastAPI()

    @app.post("/predict")
    def predict(body: Rows) -> dict[str, list[str]]:
        return {"labels": model.predict([[row[c] for c in columns] for row in body.rows]).tolist()}

    return app
