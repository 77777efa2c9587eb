"""`auto` on raw CSV with 200 labels, beside pipelines built by hand."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.sentences import sentence_encoder
from benchmarks.service import Server, safelabel
from benchmarks.tables.real_sets import SETS, RealSet

LABELS = 200
TRAINING_ROWS = 3_000
TEST_ROWS = 1_000


def split(real: RealSet, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training rows, of which the first are labeled, and new rows to test on."""
    rows = real.rows.sample(frac=1, random_state=seed).reset_index(drop=True)
    test, training = rows[:TEST_ROWS], rows[TEST_ROWS:][:TRAINING_ROWS].copy()
    training.loc[training.index[LABELS:], "label"] = None
    return training, test


def by_hand(
    real: RealSet, training: pd.DataFrame, test: pd.DataFrame, embed: Callable[[list[str]], Any]
) -> dict[str, Any]:
    """Each pipeline's predictions. Its preprocessing sees the unlabeled rows too."""
    rows = pd.concat([training, test]).drop(columns="label")
    for name in real.dates:
        moments = pd.to_datetime(rows[name])
        rows[name] = (moments - moments.min()).dt.total_seconds()
        for part in ("month", "day_of_week", "hour"):
            rows[f"{name} {part}"] = getattr(moments.dt, part)
    numbers = list(rows.select_dtypes("number"))
    categories = [name for name in rows if name not in numbers + real.text]
    preprocessing = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), categories),
        *((TfidfVectorizer(sublinear_tf=True, min_df=2), name) for name in real.text),
    )
    features = preprocessing.fit(rows[: len(training)]).transform(rows)
    classifiers = {
        "logistic": GridSearchCV(LogisticRegression(max_iter=1_000), {"C": [0.1, 1, 10, 100]}),
        "forest": RandomForestClassifier(200, random_state=0),
        "boosting": LGBMClassifier(min_child_samples=5, verbosity=-1),
    }
    labels = training["label"][:LABELS].to_numpy(str)
    with warnings.catch_warnings(action="ignore"):  # A rare class has fewer labels than folds.
        answers = {
            name: classifier.fit(features[:LABELS], labels).predict(features[len(training) :])
            for name, classifier in classifiers.items()
        }
        for name in real.text:
            known, new = (
                embed(each[name].fillna("").tolist()) for each in (training[:LABELS], test)
            )
            answers["embeddings"] = classifiers["logistic"].fit(known, labels).predict(new)
    return answers


def by_service(
    server: Server, name: str, training: pd.DataFrame, test: pd.DataFrame
) -> dict[str, Any]:
    server.upload(name, training.to_csv(index=False).encode())
    new_rows = test.drop(columns="label").to_csv(index=False)
    answer = server.call("POST", f"{server.train(name)}/predict", content=new_rows)
    predictions = pd.DataFrame(answer["predictions"])
    return {"auto": predictions["label"].to_numpy(), "baseline": predictions["baseline"].to_numpy()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="Default: all.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    runs = []
    with safelabel() as server, sentence_encoder() as (encoder, embed):
        for load in SETS:
            if arguments.sets and load.__name__ not in arguments.sets:
                continue
            real = load()
            for seed in range(arguments.seeds):
                training, test = split(real, seed)
                answers = by_service(server, f"{load.__name__}-{seed}", training, test)
                answers |= by_hand(real, training, test, partial(embed, encoder))
                scores = {
                    name: 100 * np.mean(test["label"] == said) for name, said in answers.items()
                }
                runs.append({"set": load.__name__, **scores})
    print(pd.DataFrame(runs).groupby("set", sort=False).mean().round(1).to_string(na_rep=""))


if __name__ == "__main__":
    main()
