"""Runs a sentence-embedding model on this machine, and finds or fetches its files."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engram.core import settings
from engram.models.embedder import ModelUnavailable, Vectors

_REPOSITORIES = {"minilm": "Xenova/all-MiniLM-L6-v2", "nomic": "nomic-ai/nomic-embed-text-v1.5"}
_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
_MOST_TOKENS = 256
# No token is longer than this many characters on average, so the rest need not be tokenised.
_MOST_CHARACTERS = 16 * _MOST_TOKENS


def model_files(name: str, *, download: bool) -> list[str]:
    """The weights and the vocabulary: from the `embedder_folder` setting, the Hugging Face cache, or the hub."""
    repository = _REPOSITORIES[name]
    chosen = settings.text("embedder_folder")
    folder = Path(chosen).expanduser() if chosen else _cached_snapshot(repository)
    if folder and all((folder / file).is_file() for file in _FILES):
        return [str(folder / file) for file in _FILES]
    if chosen:
        raise ModelUnavailable(f"the embedder_folder {folder} lacks {' or '.join(_FILES)}")
    if not download:
        raise ModelUnavailable(f"{repository} is not downloaded yet")
    from huggingface_hub import hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return [hf_hub_download(repository, file, cache_dir=_hub_cache()) for file in _FILES]
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        raise ModelUnavailable(f"{repository} could not be downloaded ({type(error).__name__})") from error


def _hub_cache() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    home = Path(os.environ.get("HF_HOME") or caches / "huggingface")
    return Path(os.environ.get("HF_HUB_CACHE") or home / "hub").expanduser()


def _cached_snapshot(repository: str) -> Path | None:
    # The hub's documented layout. Its client could look, but takes longer to import than a recall may.
    folder = _hub_cache() / f"models--{repository.replace('/', '--')}"
    revision = folder / "refs" / "main"
    return folder / "snapshots" / revision.read_text().strip() if revision.is_file() else None


class OnnxEncoder:
    def __init__(self, weights: str, vocabulary: str) -> None:
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # One text is too small to share out between cores; several texts run side by side instead.
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
        except Exception as error:  # Neither library has a narrower class for a damaged file.
            raise ModelUnavailable(f"the model in {Path(vocabulary).parent} is damaged: delete that folder") from error
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __call__(self, texts: Sequence[str]) -> Vectors:
        if len(texts) == 1:
            return np.stack([self._encode(texts[0])])
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return np.stack(list(pool.map(self._encode, texts)))

    def _encode(self, text: str) -> Vectors:
        # Never in a batch: a quantised model scales by the whole batch, so a vector would depend on its company.
        ids = np.array([self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        mean: Vectors = states[0].mean(axis=0)
        return mean
