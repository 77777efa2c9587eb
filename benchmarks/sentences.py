"""The default sentence encoder, for benchmarks that run without a service."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from safelabel.features.pipeline import Embed
from safelabel.features.sentence_encoder import EncoderId
from safelabel.service.datasets.embeddings import Library
from safelabel.service.startup import open_database
from safelabel.settings import Settings
from safelabel.threads import no_report


@contextmanager
def sentence_encoder() -> Iterator[tuple[EncoderId, Embed]]:
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=home, database_url=None)
        library = Library(open_database(settings, upgrade=True), settings)
        yield library.chosen(no_report), partial(library.embed_and_keep, report=no_report)
