"""Turns code into a vector, exactly as the official scorer defines it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

import numpy as np

from fmlbench.analysis.embeddings.chunk_cache import Chunk, ChunkCache, Vector
from fmlbench.terminal import one_line, warn

CHUNK_TOKENS = 510
_NOT_CODE = {"split_config.json", "notes.txt"}
# A GPU needs many chunks at once to be busy. A CPU gains nothing by it.
_BATCH = {"cuda": 32, "cpu": 1}


def embedded_text(files: Mapping[str, str]) -> str:
    """Return the text that stands for a step: its files of code, joined in order of path."""
    return "\n".join(
        text for path, text in sorted(files.items()) if PurePosixPath(path).name not in _NOT_CODE
    )


def _gpu_works() -> bool:
    """Tell whether torch can compute on a GPU. It also reports cards that its build lacks."""
    import torch

    if not torch.cuda.is_available():
        return False
    try:
        one = torch.ones(8, 8, device="cuda")
        (one @ one + 1).sum().item()
    except RuntimeError as error:
        cause = one_line(str(error), 160)
        warn(f"the GPU does not work with this torch, so the embedder uses the CPU: {cause}")
        return False
    return True


class Embedder:
    """Sums the first position's last hidden state over a text's consecutive chunks."""

    def __init__(self, name: str) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self._start, self._end = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        if self._start is None or self._end is None:
            raise ValueError("it is not a BERT-style encoder with start and end tokens")
        self.device = "cuda" if _gpu_works() else "cpu"
        self.batch = _BATCH[self.device]
        model = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False
        )
        if model.config.max_position_embeddings < CHUNK_TOKENS + 2:
            raise ValueError(f"it takes fewer than {CHUNK_TOKENS + 2} tokens")
        self._model = model.to(self.device).eval()

    def embed(
        self, texts: Iterable[tuple[str, str]], cache: ChunkCache
    ) -> Iterator[tuple[str, Vector]]:
        """Yield each key with its text's vector. Steps share most text, so most chunks recur."""
        waiting = iter(texts)
        while group := {key: self.cut(text) for key, text in itertools.islice(waiting, self.batch)}:
            vectors = self._vectors(itertools.chain(*group.values()), cache)
            zero = np.zeros(self._model.config.hidden_size, np.float32)
            for key, chunks in group.items():
                yield key, sum((vectors[chunk] for chunk in chunks), zero)

    def cut(self, text: str) -> list[Chunk]:
        """Cut a text into chunks of 510 tokens and a shorter last one. Blank text has none."""
        tokens = self._tokenizer.encode(text, add_special_tokens=False) if text.strip() else []
        starts = range(0, len(tokens), CHUNK_TOKENS)
        return [tuple(tokens[start : start + CHUNK_TOKENS]) for start in starts]

    def _vectors(self, chunks: Iterable[Chunk], cache: ChunkCache) -> dict[Chunk, Vector]:
        """Return each chunk's vector from the cache, and compute and save those that it lacks."""
        distinct = dict.fromkeys(chunks)
        vectors = cache.find(distinct)
        new = sorted((chunk for chunk in distinct if chunk not in vectors), key=len)
        for _, of_one_length in itertools.groupby(new, len):
            while batch := list(itertools.islice(of_one_length, self.batch)):
                computed = dict(zip(batch, self._encode(batch), strict=True))
                cache.add(computed)
                vectors |= computed
        return vectors

    def _encode(self, chunks: list[Chunk]) -> list[Vector]:
        """Run the model on a batch of chunks of one length."""
        import torch

        from fmlbench.analysis.embeddings.encoder import first_states

        wrapped = [[self._start, *chunk, self._end] for chunk in chunks]
        with torch.inference_mode():
            states = first_states(self._model, torch.tensor(wrapped, device=self.device))
        return list(states.cpu().numpy().copy())
