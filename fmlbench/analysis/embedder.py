"""Code as a vector, exactly as the official scorer defines it."""

from collections.abc import Mapping
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Piece = tuple[int, ...]

PIECE_TOKENS = 510
_NOT_CODE = {"split_config.json", "notes.txt"}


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
        model = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False
        )
        if model.config.max_position_embeddings < PIECE_TOKENS + 2:
            raise ValueError(f"it takes fewer than {PIECE_TOKENS + 2} tokens")
        self._model = model.to(self.device).eval()
        # Steps share most of their text, so most pieces recur.
        self._seen: dict[Piece, Vector] = {}

    def embed(self, text: str) -> Vector:
        total = np.zeros(self._model.config.hidden_size, np.float32)
        tokens = self._tokenizer.encode(text, add_special_tokens=False) if text.strip() else []
        for start in range(0, len(tokens), PIECE_TOKENS):
            piece = tuple(tokens[start : start + PIECE_TOKENS])
            if piece not in self._seen:
                self._seen[piece] = self._embed_piece(piece)
            total += self._seen[piece]
        return total

    def _embed_piece(self, piece: Piece) -> Vector:
        import torch

        with torch.inference_mode():
            tokens = torch.tensor([[self._start, *piece, self._end]], device=self.device)
            first = self._model(input_ids=tokens).last_hidden_state[0, 0]
        return np.array(first.cpu().numpy(), np.float32)
