"""The cache of chunks gives back what was saved, and nothing that was damaged."""

import hashlib
import sqlite3
import struct
import zlib
from contextlib import closing

import numpy as np
import pytest

from fmlbench.analysis.embeddings.chunk_cache import ChunkCache
from fmlbench.store.layout import Store
from fmlbench.store.vector_parts import embedder_folder

VECTOR = np.array([0.5, -2], np.float32)


@pytest.fixture
def opened(tmp_path):
    store = Store.open(tmp_path / "a store?mode=ro#100%25")
    store.migrate()
    embedder_folder(store, "any").mkdir(parents=True)
    return store


def change_file(store, statement, *values):
    with closing(sqlite3.connect(embedder_folder(store, "any") / "pieces.sqlite")) as db, db:
        db.execute(statement, values)


def found(store, *chunks):
    with ChunkCache(store, "any") as cache:
        return {chunk: vector.tolist() for chunk, vector in cache.find(chunks).items()}


def save(store, vectors):
    with ChunkCache(store, "any") as cache:
        assert cache.find(vectors) == {}
        cache.add(vectors)


def test_a_file_of_the_first_release_is_used_and_extended(opened):
    key, data = hashlib.sha256(struct.pack("<2i", 7, 8)).digest(), VECTOR.tobytes()
    change_file(opened, "CREATE TABLE pieces (key BLOB PRIMARY KEY, vector BLOB, crc INTEGER)")
    change_file(opened, "INSERT INTO pieces VALUES (?, ?, ?)", key, data, zlib.crc32(key + data))
    save(opened, {(9,): 2 * VECTOR})
    assert found(opened, (7, 8), (8, 7), (9,)) == {(7, 8): [0.5, -2], (9,): [1, -4]}


def test_many_chunks_are_found_at_once(opened):
    vectors = {(number,): number * VECTOR for number in range(1200)}
    save(opened, vectors)
    assert found(opened, *vectors) == {chunk: each.tolist() for chunk, each in vectors.items()}


@pytest.mark.parametrize("damage", ["zeroblob(8)", "'text'", "7", "CAST(x'ff' AS TEXT)"])
def test_a_damaged_vector_is_passed_over_and_replaced(opened, damage):
    save(opened, {(1,): VECTOR})
    change_file(opened, f"UPDATE pieces SET vector = {damage}")
    save(opened, {(1,): VECTOR})
    assert found(opened, (1,)) == {(1,): [0.5, -2]}
