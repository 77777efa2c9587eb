from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from sqlalchemy import delete, func, select, update

from safelabel.errors import ConflictError, SetupError
from safelabel.features.encoder_files import EncoderUnavailableError
from safelabel.features.sentence_encoder import Network
from safelabel.service.datasets import embeddings
from safelabel.service.datasets.embeddings import Library
from safelabel.service.db import blobs
from safelabel.service.db.tables import Blob, BlobChunk, Embedding, now
from safelabel.service.startup import open_database
from safelabel.settings import Settings, load_settings
from tests.features import variants

NAME, COMMIT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
TEXTS = ["My card was stolen.", "A thief took my wallet.", "My pasta was delicious."]


def ignore(share):
    pass


def library_of(db, text_encoder):
    return Library(db, Settings(text_encoder=str(text_encoder)))


def count(db, table):
    with db.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def execute(db, statement):
    with db.write() as session:
        session.execute(statement)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A database with the default encoder from the hub, its library, and the encoder."""
    settings = Settings(home=tmp_path_factory.mktemp("shared"))
    with closing(open_database(settings, upgrade=True)) as db:
        first = library_of(db, Settings.model_fields["text_encoder"].default)
        yield db, first, first.chosen(ignore)


@pytest.fixture(scope="module")
def downloaded():
    files = ("onnx/model.onnx", "tokenizer.json")
    return [Path(hf_hub_download(NAME, file, revision=COMMIT)) for file in files]


@pytest.fixture
def folder(tmp_path, downloaded):
    (folder := tmp_path / "mini").mkdir()
    (folder / "model.onnx").symlink_to(downloaded[0])
    (folder / "tokenizer.json").write_bytes(downloaded[1].read_bytes())
    return folder


@pytest.fixture
def embedded(monkeypatch):
    """Every text that reaches a network."""
    seen, embed = [], Network.embed
    monkeypatch.setattr(Network, "embed", lambda self, new: seen.extend(new) or embed(self, new))
    return seen


def test_texts_of_like_meaning_lie_close(shared):
    _, first, encoder = shared

    vectors = first.embed(encoder, [*TEXTS, "half a pair \ud83d", "", " \n"])

    assert (encoder.name, encoder.width, vectors.dtype) == (NAME, 384, np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 1, 1, 0, 0], abs=1e-6)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    assert first.embed(encoder, []).shape == (0, 384)


def test_a_vector_does_not_depend_on_its_batch(shared):
    db, first, encoder = shared
    texts = [*TEXTS, "word " * 100, *(f"order {number}" for number in range(9))]
    kept = count(db, Embedding)

    together = first.embed(encoder, texts)

    alone = np.vstack([first.embed(encoder, [text]) for text in texts])
    assert together == pytest.approx(alone, abs=1e-6)
    assert count(db, Embedding) == kept


def test_only_the_first_256_tokens_count(shared):
    _, first, encoder = shared
    # Two of the 256 mark the start and the end.
    texts = ["word " * 254, "word " * 254 + "cat " * 200_000, "word " * 253 + "cat"]

    full, giant, other = first.embed(encoder, texts)

    assert giant == pytest.approx(full, abs=1e-6)
    assert other != pytest.approx(full, abs=1e-4)


def test_the_hub_is_asked_only_once(shared, monkeypatch):
    db, _, encoder = shared
    monkeypatch.delattr(embeddings, "fetch")

    assert library_of(db, NAME).chosen(ignore) == encoder


def test_a_folder_is_known_by_its_files(shared, folder):
    db, _, encoder = shared
    reader = library_of(db, folder)

    assert reader.chosen(ignore) == replace(encoder, name="mini", revision=None)
    with (folder / "tokenizer.json").open("a") as file:
        file.write("\n")
    assert reader.chosen(ignore).sha256 != encoder.sha256


@pytest.mark.both_databases
def test_racing_workers_leave_one_copy_that_any_process_can_serve(db, folder):
    def work(_):
        worker = library_of(db, folder)
        encoder = worker.chosen(ignore)
        return encoder, worker.embed_and_keep(encoder, TEXTS, ignore)

    with ThreadPoolExecutor(2) as pool:
        (encoder, vectors), (same, _) = pool.map(work, range(2))
    (folder / "model.onnx").unlink()
    execute(db, update(Blob).values(created_at=now() - 2 * blobs.ABANDONED_AFTER))
    blobs.sweep(db)

    server = library_of(db, "none")
    assert (same, count(db, Blob), count(db, Embedding)) == (encoder, 1, 3)
    assert server.chosen(ignore) is None
    assert server.embed(encoder, TEXTS) == pytest.approx(vectors, abs=1e-6)


@pytest.mark.slow
@pytest.mark.both_databases
def test_altered_or_missing_weights_are_refused_until_a_job_stores_them(db, folder):
    worker, server = library_of(db, folder), library_of(db, "none")
    encoder = worker.chosen(ignore)
    zeros = bytes(blobs.CHUNK_BYTES)

    execute(db, update(BlobChunk).where(BlobChunk.position == 3).values(data=zeros))
    with pytest.raises(ConflictError, match=f"'mini'.*{encoder.sha256}.*no longer match.*train"):
        server.embed(encoder, TEXTS)

    assert worker.chosen(ignore) == encoder
    assert server.embed(encoder, TEXTS).any()
    assert count(db, Blob) == 1

    execute(db, delete(Blob))
    with pytest.raises(ConflictError, match=f"'mini'.*{encoder.sha256}.*not in the database"):
        library_of(db, folder).embed(encoder, TEXTS)


@pytest.mark.both_databases
def test_each_text_is_embedded_once_and_kept_while_jobs_use_it(db, folder, embedded, monkeypatch):
    monkeypatch.setattr("safelabel.features.sentence_encoder._TEXTS_PER_STEP", 2)
    worker, texts, shares = library_of(db, folder), [*TEXTS, "", *TEXTS], []
    encoder = worker.chosen(ignore)

    def cancel(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        worker.embed_and_keep(encoder, texts, cancel)
    assert count(db, Embedding) == 2
    vectors = worker.embed_and_keep(encoder, texts, shares.append)
    restarted = library_of(db, "none")
    assert np.array_equal(restarted.embed_and_keep(encoder, texts, ignore), vectors)
    assert sorted(embedded) == sorted(TEXTS)
    assert 0 < shares[0] < shares[1] == 1
    assert vectors == pytest.approx(worker.embed(encoder, texts), abs=1e-6)

    execute(db, update(Embedding).values(used_at=now() - embeddings.KEPT_FOR - timedelta(hours=1)))
    restarted.embed_and_keep(encoder, TEXTS[:1], ignore)
    embeddings.sweep(db)
    assert list(embeddings.read(db, encoder, TEXTS, renew=False)) == TEXTS[:1]
    assert not embeddings.read(db, replace(encoder, most_tokens=8), TEXTS, renew=False)


@pytest.mark.slow
def test_each_pooling_has_its_own_vectors_and_outlives_its_folder(db, folder):
    worker = library_of(db, folder)
    mean = worker.chosen(ignore)
    worker.embed_and_keep(mean, variants.TEXTS, ignore)
    variants.write(folder, variants.VARIANTS["cls"])
    cls = worker.chosen(ignore)
    (folder / "model.onnx").unlink()

    for name, encoder in {"mean": mean, "cls": cls}.items():
        vectors = library_of(db, "none").embed_and_keep(encoder, variants.TEXTS, ignore)
        assert vectors == pytest.approx(np.load(variants.REFERENCE)[name], abs=2e-5)


def test_an_encoder_that_does_not_work_is_not_stored(db, folder):
    (folder / "tokenizer.json").write_text("{}")

    with pytest.raises(EncoderUnavailableError, match=r"'mini' .*tokenizer.json cannot be read"):
        library_of(db, folder).chosen(ignore)
    assert count(db, Blob) == 0


def test_a_missing_folder_is_named_without_its_path(db, tmp_path):
    with pytest.raises(EncoderUnavailableError) as caught:
        library_of(db, tmp_path / "gone").chosen(ignore)

    assert str(caught.value) == "The text encoder's folder 'gone' does not exist."


def test_asking_for_a_gpu_that_onnxruntime_cannot_offer_stops_the_start(monkeypatch):
    monkeypatch.setenv("SAFELABEL_TEXT_ENCODER_GPU", "true")

    with pytest.raises(SetupError, match=r"SAFELABEL_TEXT_ENCODER_GPU.*onnxruntime-gpu"):
        load_settings()
