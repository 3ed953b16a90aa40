"""The quick embedding gives the official value, does nothing twice, and loses little."""

import json

import numpy as np
import pytest
from pytest import approx
from studies import chained

import fmlbench
from fmlbench.analysis.embeddings import embedder as embedding
from fmlbench.analysis.embeddings.chunk_cache import ChunkCache
from fmlbench.analysis.embeddings.embedder import Embedder, embedded_text
from fmlbench.analysis.embeddings.vectors import Vectors
from fmlbench.diffs import code_hash
from fmlbench.events import BaselineFile, RunEnded, RunStarted, StepEnded, StepStarted
from fmlbench.lab.edits import edit_events
from fmlbench.store import vector_parts
from fmlbench.store.history import step_code
from fmlbench.store.layout import Store
from fmlbench.store.merge import add_log
from fmlbench.store.views import open_views

from support import EMBEDDER

SHARED_START = "".join(f"value_{number} = {number}\n" for number in range(100))  # two chunks


@pytest.fixture(scope="module", params=["RobertaModel"])
def small(request, tmp_path_factory):
    """A model of a few numbers a token, whose weights and biases all matter."""
    import torch
    import transformers

    folder, kind = tmp_path_factory.mktemp("model"), getattr(transformers, request.param)
    sizes = {"hidden_size": 12, "intermediate_size": 8, "num_attention_heads": 3}
    network = kind(
        kind.config_class(
            num_hidden_layers=2, max_position_embeddings=514, vocab_size=50265, **sizes
        )
    )
    torch.manual_seed(0)
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    network.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(EMBEDDER).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def encoded(monkeypatch):
    """The chunks that reach the model."""
    chunks, encode = [], Embedder._encode
    monkeypatch.setattr(Embedder, "_encode", lambda e, new: chunks.extend(new) or encode(e, new))
    return chunks


def add_run(run_id, *endings):
    baseline = {"a.py": SHARED_START}
    events = [RunStarted(task="t", agent="a", metric="m", goal="max")]
    events.append(BaselineFile(step=0, path="a.py", content=SHARED_START))
    for step, ending in enumerate(["", *endings]):
        files = {"a.py": SHARED_START + ending}
        events += [StepStarted(step=step, parent_step=0 if step else None)]
        events += edit_events(step, baseline, files)
        events += [StepEnded(step=step, status="ok", code_hash=code_hash(files))]
    add_log(Store.open(), chained(run_id, [*events, RunEnded(status="finished")]))


def embed(name, texts, batch=1):
    vector_parts.embedder_folder(Store.open(), name).mkdir(parents=True)
    embedder = Embedder(name)
    embedder.batch = batch
    with ChunkCache(Store.open(), name) as cache:
        return np.stack([vector for _, vector in embedder.embed(enumerate(texts), cache)])


def test_the_real_model_gives_the_official_vectors(shared, cli):
    place, reference = "aide/Causality_causalml/20261225_105738", shared / "reference/fml"
    assert cli("import", "fml", reference / "results" / place).status == 0
    with fmlbench.connect() as db:
        [(run_id,)] = db.sql("SELECT run_id FROM runs").fetchall()
        code = list(step_code(db, [run_id]))
    steps = [4, 11]  # an emptied file, and the best
    vectors = embed(EMBEDDER, [embedded_text(code[step].files) for step in steps])
    official = np.load(reference / f"embeddings/{place}.npz")["embeddings"]
    assert vectors == approx(official[[step - 1 for step in steps]], abs=2e-5)


@pytest.mark.parametrize("small", ["RobertaModel", "ElectraModel"], indirect=True)
def test_batches_as_on_a_gpu_equal_the_plain_method(small):
    import torch
    from transformers import AutoModel, AutoTokenizer

    texts = [SHARED_START, "x <pad> y", "é </s> b", "", f"# more\n{SHARED_START}", "x <pad> z"]
    tokenizer, network = AutoTokenizer.from_pretrained(small), AutoModel.from_pretrained(small)
    plain = np.zeros((len(texts), 12))
    for total, text in zip(plain, texts, strict=True):
        tokens = tokenizer.encode(text, add_special_tokens=False)
        for start in range(0, len(tokens), 510):
            chunk = torch.tensor([[0, *tokens[start : start + 510], 2]])
            total += network(chunk).last_hidden_state[0, 0].detach().numpy()
    assert embed(small, texts, batch=32) == approx(plain, abs=1e-5)


def test_each_chunk_is_embedded_once_across_steps_runs_and_commands(cli, small, encoded):
    add_run("first", "a = 1", "b = 2", "a = 1")
    assert "3 new, 0 already" in cli("embed", "--embedder", small).out
    add_run("second", "a = 1", "c = 3")
    assert "1 new, 3 already" in cli("embed", "--embedder", small).out
    assert len(encoded) == len(set(encoded)) == 1 + 4
    again = cli("embed", "--embedder", small)
    assert ("0 new, 4 already" in again.out, "Loading" in again.err) == (True, False)


def test_an_interrupted_embed_keeps_what_it_had_done(cli, small, encoded, monkeypatch):
    add_run("run", "a = 1", "b = 2", "stop", "c = 3")

    def until_stop(files):
        if files["a.py"].endswith("stop"):
            raise KeyboardInterrupt
        return embedded_text(files)

    with monkeypatch.context() as patched:
        patched.setattr(embedding, "embedded_text", until_stop)
        assert cli("embed", "--embedder", small).status == 130
    assert "2 new, 3 already" in cli("embed", "--embedder", small).out
    assert len(encoded) == len(set(encoded))


@pytest.mark.parametrize("endings", [["npy"], ["json"], ["parquet"], ["parquet", "sqlite"]])
def test_a_damaged_cache_is_made_again(cli, store, small, endings):
    add_run("run", "a = 1", "b = 2")
    query = ("query", "diversity", "--embedder", small, "--format", "json")
    before = json.loads(cli(*query).out)
    for ending in endings:
        [file] = store.glob(f"cache/embeddings/*/*.{ending}")
        data = bytearray(file.read_bytes())
        data[130::7] = bytes(byte ^ 1 for byte in data[130::7])
        file.write_bytes(data[:-1])
    assert cli("runs").status == 0
    assert cli(*query).json == before


def test_vectors_are_found_across_parts_as_these_grow():
    add_run("run")
    store, count = Store.open(), vector_parts.PART_ROWS + 10
    names = [code_hash({"a.py": SHARED_START}), *map(str, range(1, count))]
    matrix = np.arange(count * 2, dtype=np.float32).reshape(count, 2)
    vector_parts.add_vectors(store, "any", names[:5], matrix[:5])
    early = Vectors(open_views(store), store, "any")
    early.ready()
    vector_parts.add_vectors(store, "any", names[5:], matrix[5:])
    assert len(vector_parts.sound_parts(store)) == 2
    assert early.matrix(names[:5]).tolist() == matrix[:5].tolist()
    mixed = [count - 1, 0, count - 11, 7, 0]
    late = Vectors(open_views(store), store, "any")
    assert late.matrix([names[row] for row in mixed]).tolist() == matrix[mixed].tolist()


def test_a_gpu_that_torch_cannot_use_leaves_the_embedder_on_the_cpu(small, monkeypatch, capfd):
    import torch

    real = torch.ones

    def ones(*shape, **options):
        if options.get("device") == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available")
        return real(*shape, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert Embedder(small).device == "cpu"
    assert "uses the CPU: CUDA error: no kernel image" in capfd.readouterr().err
