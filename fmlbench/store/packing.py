"""Turns rows into the lines of a journal, and back.

A line is the row as JSON. Prompts and code mostly repeat earlier ones, so a long text moves under
the key `packed`, as `[n, data]`: `data` is zstd in base64, and its dictionary is the last `n`
packed texts of that field. Hashes are of the rows, and know nothing of this.
"""

import base64
import json
import threading
from collections import defaultdict, deque
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zstandard import ZstdCompressionDict

PACKED_FIELDS = frozenset(
    {"content", "diff", "feedback_text", "request", "response", "result", "stderr", "stdout"}
)
Packed = tuple[int, str]

_LONGEST_PLAIN = 2000  # characters
# These two are part of the format.
_TEXTS_KEPT = 4
_DICTIONARY_BYTES = 2**20
# After this many, a text is packed on its own, so that any one can be read without much work.
_LONGEST_CHAIN = 64


class _Chain:
    """The packed texts of one field, in order."""

    def __init__(self) -> None:
        self._recent: deque[bytes] = deque(maxlen=_TEXTS_KEPT)
        self._count = 0

    def pack(self, text: str) -> Packed:
        from zstandard import ZstdCompressor

        if self._count % _LONGEST_CHAIN == 0:
            self._recent.clear()
        earlier, data = len(self._recent), text.encode()
        compressor = ZstdCompressor(dict_data=self._dictionary(earlier), write_checksum=True)
        self._recent.append(data)
        self._count += 1
        return earlier, base64.b64encode(compressor.compress(data)).decode()

    def unpack(self, packed: Packed) -> bytes:
        """Return the next text, or raise `ValueError` if it is damaged."""
        from zstandard import ZstdDecompressor, ZstdError

        earlier, data = packed
        try:
            decompressor = ZstdDecompressor(dict_data=self._dictionary(earlier))
            self._recent.append(decompressor.decompress(base64.b64decode(data)))
        except (MemoryError, ZstdError) as error:  # a damaged header may claim any size
            raise ValueError(f"a packed text is damaged: {error}") from None
        return self._recent[-1]

    def _dictionary(self, earlier: int) -> "ZstdCompressionDict | None":
        from zstandard import DICT_TYPE_RAWCONTENT, ZstdCompressionDict

        if not earlier:
            return None
        texts = b"".join(list(self._recent)[-earlier:])
        return ZstdCompressionDict(texts[-_DICTIONARY_BYTES:], dict_type=DICT_TYPE_RAWCONTENT)


class Packer:
    """Makes a journal's next lines. If one of them is not written after all, start a new packer."""

    def __init__(self) -> None:
        self._chains: dict[str, _Chain] = defaultdict(_Chain)

    def line(self, row: dict[str, Any]) -> bytes:
        long = sorted(name for name in PACKED_FIELDS if len(row.get(name, "")) > _LONGEST_PLAIN)
        if packed := {name: self._chains[name].pack(row[name]) for name in long}:
            row = {name: value for name, value in row.items() if name not in packed}
            row["packed"] = packed
        return json.dumps(row, ensure_ascii=False).encode() + b"\n"


def split_line(line: bytes) -> tuple[dict[str, Any], dict[str, Packed]]:
    """Return a line's plain fields and its packed ones. Raise `ValueError` if it is no event."""
    from fmlbench.events import JSON_FIELDS  # slow to import, and most stores have no journal

    try:
        row = json.loads(line)
        for name in JSON_FIELDS & row.keys():
            json.loads(row[name])
        packed = row.pop("packed", {})
        return row, {name: (int(earlier), str(data)) for name, (earlier, data) in packed.items()}
    except (AttributeError, RecursionError, TypeError) as error:
        raise ValueError(str(error)) from None


class Unpacker:
    """Reads a journal's lines, which must all be given, in order and from the first."""

    def __init__(self) -> None:
        self._chains: dict[str, _Chain] = defaultdict(_Chain)

    def row(self, line: bytes) -> dict[str, Any]:
        """Return the line's whole row, or raise `ValueError` if it is no event."""
        row, packed = split_line(line)
        return row | {name: self._chains[name].unpack(packed[name]).decode() for name in packed}


class PackedTexts:
    """Holds one field of a journal packed, and unpacks a text when it is asked for."""

    def __init__(self) -> None:
        self._packed: list[Packed] = []
        self._places: dict[int, int] = {}  # by `seq`
        self._chain, self._next = _Chain(), 0
        self._lock = threading.Lock()

    def add(self, seq: int, packed: Packed) -> None:
        self._places[seq] = len(self._packed)
        self._packed.append(packed)

    def text(self, seq: int) -> str | None:
        """Return this event's text, or None if it has none. Damage raises `ValueError`."""
        if (place := self._places.get(seq)) is None:
            return None
        start = next((n for n in range(place, -1, -1) if not self._packed[n][0]), 0)
        with self._lock:
            if not start <= self._next <= place:
                self._next = start
            while self._next <= place:
                data = self._chain.unpack(self._packed[self._next])
                self._next += 1
        return data.decode()
