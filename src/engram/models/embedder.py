"""Turns text into unit vectors, with the model that the `embedder` setting names."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from engram.core import settings
from engram.core.errors import BadInput, EngramError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

type Vectors = NDArray[np.float32]

DEFAULT = "minilm"
_ENDPOINTS = ("ollama", "openai")


class ModelUnavailable(EngramError):
    """The model cannot be loaded or reached now. Work that can do without it goes on."""


@dataclass(frozen=True)
class Profile:
    """What differs between models. Cosines of two models are not comparable, so each has its own thresholds."""

    # A question and a passage below this are unrelated, whatever words they share.
    unrelated: float
    # From this up they are about the same thing, even with no word in common.
    related: float
    # From this up two passages say nearly the same.
    duplicate: float
    query_prefix: str = ""
    document_prefix: str = ""


_MINILM = Profile(unrelated=0.2, related=0.48, duplicate=0.95)
_NOMIC = Profile(0.45, 0.68, 0.97, "search_query: ", "search_document: ")
_UNKNOWN = Profile(unrelated=0.2, related=0.6, duplicate=0.97)


class Encoder(Protocol):
    def __call__(self, texts: Sequence[str]) -> Vectors: ...


@dataclass(frozen=True)
class Embedder:
    # As the setting spells it, and as the store records it.
    name: str
    profile: Profile
    encode: Encoder

    def documents(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text, of which there must be at least one."""
        return self._embed(self.profile.document_prefix, texts)

    def query(self, text: str) -> Vectors:
        vector: Vectors = self._embed(self.profile.query_prefix, [text])[0]
        return vector

    def _embed(self, prefix: str, texts: Sequence[str]) -> Vectors:
        vectors = self.encode([(prefix + text).encode(errors="replace").decode() for text in texts])
        return unit_vectors(vectors)


def unit_vectors(matrix: Vectors) -> Vectors:
    import numpy as np

    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-9), np.float32)


def chosen_name() -> str:
    """`minilm`, `nomic`, `ollama:MODEL`, `openai:MODEL` or `none`."""
    name = settings.text("embedder", DEFAULT)
    provider, _, model = name.partition(":")
    if name not in ("minilm", "nomic", "none") and not (provider in _ENDPOINTS and model):
        raise BadInput(
            f"the setting embedder (ENGRAM_EMBEDDER) must be minilm, nomic, ollama:MODEL, openai:MODEL or none, "
            f"not '{name}'"
        )
    return name


def load_embedder(name: str, *, download: bool = True) -> Embedder:
    """Raises `ModelUnavailable`. A local model is loaded once in a process."""
    provider, _, model = name.partition(":")
    if name == "none":
        raise ModelUnavailable("the setting embedder is none")
    encoder: Encoder
    if provider in _ENDPOINTS:
        from engram.models.embedding_endpoint import Endpoint

        encoder = Endpoint.configured(provider, model)
    else:
        from engram.models.onnx_encoder import model_files

        encoder = _local_encoder(*model_files(name, download=download))
    profile = _NOMIC if "nomic" in name.lower() else _MINILM if "minilm" in name.lower() else _UNKNOWN
    return Embedder(name, replace(profile, related=settings.number("embedder_related", profile.related)), encoder)


@functools.cache
def _local_encoder(weights: str, vocabulary: str) -> Encoder:
    from engram.models.onnx_encoder import OnnxEncoder

    return OnnxEncoder(weights, vocabulary)
