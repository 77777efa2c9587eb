"""What is wrong with a version's dataset, as one list for an auditor.

Each search allows for chance, so that a sound table gets few findings or none.
"""

import numpy as np

from safelabel.model.findings import copies, labels, outliers
from safelabel.model.findings.searched import Searched
from safelabel.model.preparation import Table
from safelabel.model.training import Trained, threads_for
from safelabel.schemas.audit import Finding
from safelabel.threads import no_report

_MOST_COMPARED = 20_000
"""Unlabeled rows."""


def find(table: Table, trained: Trained) -> list[Finding]:
    """The gravest kind first."""
    data, fit = trained.data, trained.fit
    training = data.training
    unlabeled = np.random.default_rng(0).permutation(training.unlabeled)[:_MOST_COMPARED]
    compared = np.sort(np.r_[training.labeled, unlabeled])
    places = table.keys.arrivals.searchsorted(data.keys.arrivals)
    searched = Searched(
        ids=table.keys.ids,
        values=table.load(no_report),
        columns=data.pipeline.columns,
        labeled=places[training.labeled],
        labels=training.task.strata(fit.audit.labels),
        classes=training.task.kinds,
        compared=places[compared],
        blocks=training.features.blocks[compared],
    )
    with threads_for(training):
        of_rows = [*copies.find(searched), *outliers.find(searched)]
        if len(np.unique(searched.labels)) < 2:
            return of_rows
        leaks = [
            *labels.leaking_columns(searched, table.schema.features),
            *labels.leaks_left_out(data.leaks),
        ]
        if training.task.name != "classification":
            return leaks + of_rows
        return [
            *leaks,
            *of_rows,
            *labels.similar_classes(searched, fit.held_out),
            *labels.rare_classes(searched),
            *labels.weak_slices(searched, fit.held_out, data.column_reference),
        ]
