"""Code as a vector, exactly as the official scorer defines it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

import numpy as np

from fmlbench.analysis.embeddings.chunk_cache import Piece, PieceCache, Vector

PIECE_TOKENS = 510
_NOT_CODE = {"split_config.json", "notes.txt"}
# A GPU needs many pieces at once to be busy. A CPU gains nothing by it.
_BATCH = {"cuda": 32, "cpu": 1}


def embedded_text(files: Mapping[str, str]) -> str:
    return "\n".join(
        text for path, text in sorted(files.items()) if PurePosixPath(path).name not in _NOT_CODE
    )


class Embedder:
    """Sums the first position's last hidden state over a text's consecutive pieces."""

    def __init__(self, name: str) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self._start, self._end = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        if self._start is None or self._end is None:
            raise ValueError("it is not a BERT-style encoder with start and end tokens")
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.batch = _BATCH[self.device]
        model = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False
        )
        if model.config.max_position_embeddings < PIECE_TOKENS + 2:
            raise ValueError(f"it takes fewer than {PIECE_TOKENS + 2} tokens")
        self._model = model.to(self.device).eval()

    def embed(
        self, texts: Iterable[tuple[str, str]], cache: PieceCache
    ) -> Iterator[tuple[str, Vector]]:
        """Each key with its text's vector. Steps share most of their text, so most pieces recur."""
        waiting = iter(texts)
        while group := {key: self.cut(text) for key, text in itertools.islice(waiting, self.batch)}:
            vectors = self._vectors(itertools.chain(*group.values()), cache)
            zero = np.zeros(self._model.config.hidden_size, np.float32)
            for key, pieces in group.items():
                yield key, sum((vectors[piece] for piece in pieces), zero)

    def cut(self, text: str) -> list[Piece]:
        tokens = self._tokenizer.encode(text, add_special_tokens=False) if text.strip() else []
        starts = range(0, len(tokens), PIECE_TOKENS)
        return [tuple(tokens[start : start + PIECE_TOKENS]) for start in starts]

    def _vectors(self, pieces: Iterable[Piece], cache: PieceCache) -> dict[Piece, Vector]:
        distinct = dict.fromkeys(pieces)
        vectors = {piece: found for piece in distinct if (found := cache.get(piece)) is not None}
        new = sorted((piece for piece in distinct if piece not in vectors), key=len)
        for _, of_one_length in itertools.groupby(new, len):
            while batch := list(itertools.islice(of_one_length, self.batch)):
                computed = dict(zip(batch, self._encode(batch), strict=True))
                cache.add(computed)
                vectors |= computed
        return vectors

    def _encode(self, pieces: list[Piece]) -> list[Vector]:
        import torch

        from fmlbench.analysis.embeddings.encoder import first_states

        wrapped = [[self._start, *piece, self._end] for piece in pieces]
        with torch.inference_mode():
            states = first_states(self._model, torch.tensor(wrapped, device=self.device))
        return list(states.cpu().numpy().copy())
