"""Sentence encoders without a database, straight from a folder or the model hub."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from safelabel.sentences import hub
from safelabel.sentences.encoders import Report, Vectors, in_steps
from safelabel.sentences.files import EncoderUnavailableError, folder_named, read_folder
from safelabel.sentences.identity import MOST_TOKENS, EncoderId
from safelabel.sentences.network import Network


@dataclass(frozen=True)
class LocalEncoders:
    """It holds only a name, so an estimator that has one can be copied."""

    source: str
    """As SAFELABEL_TEXT_ENCODER."""

    def chosen(self, report: Report) -> EncoderId | None:
        return None if self.source.lower() == "none" else _load(self.source, MOST_TOKENS)[0]

    def embed(self, encoder: EncoderId, texts: Sequence[str]) -> Vectors:
        return self.embed_and_keep(encoder, texts, lambda _: None)

    def embed_and_keep(self, encoder: EncoderId, texts: Sequence[str], report: Report) -> Vectors:
        network = self.network(encoder)
        return in_steps(
            encoder, texts, lambda some: dict(zip(some, network.embed(some), strict=True)), report
        )

    def network(self, encoder: EncoderId) -> Network:
        need = (
            f"The model needs the text encoder '{encoder.name}' with the SHA-256 {encoder.sha256}."
        )
        advice = "`text_encoder` names a folder or a model on the hub that has it."
        try:
            found, network = _load(self.source, encoder.most_tokens)
        except EncoderUnavailableError as error:
            raise EncoderUnavailableError(f"{need} {error} {advice}") from None
        if found.sha256 != encoder.sha256:
            raise EncoderUnavailableError(f"{need} '{found.name}' has other files. {advice}")
        return network


@lru_cache(maxsize=2)
def _load(source: str, most_tokens: int) -> tuple[EncoderId, Network]:
    folder = folder_named(source)
    name = folder.name if folder else source
    files = read_folder(folder) if folder else hub.download(name, lambda _: None)
    network = Network(name, files, most_tokens)
    return EncoderId(name, files.sha256, network.width, most_tokens), network
