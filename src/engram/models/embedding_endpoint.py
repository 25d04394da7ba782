"""Embeddings from Ollama, or from any server that speaks OpenAI's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import httpx
import numpy as np

from engram.core import settings
from engram.core.errors import BadInput
from engram.models.embedder import ModelUnavailable, Vectors

_OLLAMA = "http://localhost:11434"
_TIMEOUT = httpx.Timeout(120, connect=5)


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    url: str
    key: str = field(repr=False)

    @classmethod
    def configured(cls, provider: str, model: str) -> Self:
        # There is no default cloud address: conversations go only where the user has said.
        base = settings.text("embedder_url", _OLLAMA if provider == "ollama" else "").rstrip("/")
        if not base.startswith(("http://", "https://")):
            raise BadInput("set embedder_url (ENGRAM_EMBEDDER_URL) to the server, such as http://localhost:8080/v1")
        route = "api/embed" if provider == "ollama" else "embeddings"
        return cls(provider, model, f"{base}/{route}", settings.text("embedder_key"))

    def __call__(self, texts: Sequence[str]) -> Vectors:
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        request = {"model": self.model, "input": list(texts)}
        try:
            reply = httpx.post(self.url, json=request, headers=headers, timeout=_TIMEOUT).raise_for_status().json()
            if self.provider == "ollama":
                rows = reply["embeddings"]
            else:
                rows = [each["embedding"] for each in sorted(reply["data"], key=lambda each: each.get("index", 0))]
            vectors = np.array(rows, dtype=np.float32)
        except httpx.HTTPStatusError as error:
            raise ModelUnavailable(f"the embedding server answered {error.response.status_code}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ModelUnavailable(f"the embedding server cannot be reached ({type(error).__name__})") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ModelUnavailable("the embedding server's reply holds no vectors") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ModelUnavailable("the embedding server's reply does not hold one vector for each text")
        return vectors
