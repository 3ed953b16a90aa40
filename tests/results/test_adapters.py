"""The adapters, on what scripts and spreadsheets write."""

import csv as stdlib_csv
import io
import json as stdlib_json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fmlbench.adapters.results import NoResult, csv, fml, json, jsonl, regex
from fmlbench.adapters.results.values import as_shown

from support import edit_task, write_files

BAR = "\x1b[32m 40%|████   | 4/10 [00:01<00:02, acc=0.1]\x1b[0m\r"
HISTORY = [{"eval_acc": 0.1}, {"eval_acc": 0.75}, {"loss": 1}, {"train_runtime": 9}]
TRAINER_STATE = stdlib_json.dumps({"best_metric": None, "log_history": HISTORY}, indent=2)


@pytest.mark.parametrize(
    ("adapter", "key", "text"),
    [
        (json, "val.acc", '{\n  "val": {\n    "acc": 0.75\n  },\n  "test": NaN\n}\n'),
        (json, "val.acc", '{"val.acc": "0.75"}'),
        (json, "history.-1.acc", '{"history": [{"acc": 0.1}, {"acc": 0.75}]}'),
        (json, "0.acc", '[\n{"acc": [0.75]},\n{"acc": 0.1}\n]'),
        (json, "acc", BAR + '{"acc": 0.1}\nResult: {\n  "acc": 0.75\n}\nDone {really}\n'),
        (json, "acc", "{'loss': nan, 'acc': tensor(0.7500, device='cuda:0')}"),
        (json, "acc", "{'acc': np.float64(0.75)}"),
        (jsonl, "acc", '{"acc": 0.1}\r\n\r\n' + BAR + 'INFO {"acc": 0.75}\r\n{"loss": 1}\r\nBye'),
        *((json, key, TRAINER_STATE) for key in ("eval_acc", "log_history.-1.eval_acc")),
        (csv, "acc", "seed,acc\n0,0.7\n1,0.8\nmean (n=2),0.75\n"),
        (csv, "acc", "model,acc\navg_pool,0.7\nmax_pool,0.75\n"),
        (csv, "acc", "model,acc\nresnet18,0.6\nresnet50,0.7\nse_resnet50,0.75\n"),
        *(
            (csv, "acc", f"model,acc\n{first},0.7\n{last},0.75\n")
            for first, last in [
                ("Mean Teacher", "SE-ResNet"),
                ("resnet50", "SE-ResNet"),
                ("adv", "std"),
                ("mean_std", "mean_std"),
                ("k-means", "median"),
                ("mean_absolute_error", "explained_variance"),
            ]
        ),
        (json, "log_history.-3.eval_acc", TRAINER_STATE),
        (csv, "acc", "seed,acc\n0,0.5\n1,1\nmean,0.75\n"),
        (csv, "acc", "pool,acc\nsum,0.5\nmax,0.75\n"),
        (jsonl, "acc", '{"acc": 0.1}{"acc": 0.75}'),
        (csv, "acc", "epoch,acc\n1,0.1\n2,0.75\n\n,\n"),
        (csv, "acc", "sep=;\nRun 3\nepoch; Acc\n1;0,1\n2;0,750\n"),
        (csv, "acc", 'epoch,acc\n1,"75,00 %"\n'),
        (csv, "acc", "# acc\tloss\n7.5e-01\t1\n# done\n"),
        (csv, "acc", "epoch,acc\n1,0.1\nepoch,acc\n" + BAR + "1,0.75\nFinished.\n"),
        (csv, "acc", "step,loss,acc,test_acc\n1,2,,\n1,,0.75,\n1,1.5,,\n2,,,0.1\n"),
        (csv, "acc", "acc\n0.1\nNaN\n0.75"),
        (csv, "acc", "epoch,acc\n1,0.1\nSaving the model, wait\n2,0.75"),
        (regex, r"acc: (\S+)", "acc: 0.1\b\b\b\b\b\b\b\bacc: \x1b[1;32m0.75\x1b[0m.\n"),
        (regex, r"^acc=(\S+)$", BAR + "acc=75%\r\nbye"),
    ],
)
def test_the_number_is_found(adapter, key, text):
    assert adapter.read(as_shown(text), key) == 0.75


@pytest.mark.parametrize(
    ("adapter", "text", "reason"),
    [
        *((json, f'{{"acc": {v}}}', "finite") for v in ("NaN", "1e999", "true", "null", '"high"')),
        (json, '{"acc": [0.1, 0.2]}', "acc.-1"),
        (json, '{"loss": 1}', "lacks the key acc"),
        (json, '{\n  "old": {"acc": 0.9},\n  "acc": 0.7', "cut short"),
        (json, '{"acc": 0.9, "loss": {"a": 1}, "b', "cut short"),
        (jsonl, '{"acc": 0.9}\n{"ac', "cut short"),
        (jsonl, '{"acc": 0.9}\n{"acc": NaN}', "finite"),
        (jsonl, '[{"acc": 0.9}, {"acc": 0.1}]', "JSON array"),
        (csv, "epoch,acc\n1,0.9\n2,\n", "finite"),
        (csv, "epoch,acc,loss\n1,0.9,1\n2,0.", "cut short"),
        (csv, "epoch,acc\n1,0.9\n2", "cut short"),
        (csv, "epoch,acc\n1,0,9\n", "more cells"),
        (csv, 'epoch,acc\n1,"1,234"\n', "decimals or thousands"),
        (csv, "acc,acc\n1,2\n", "more than one column"),
        (csv, "epoch,acc\n", "no row"),
        (csv, "epoch,acc\n1,0.9\nepoch,test_acc\n1,0.1\n", "second table"),
        (csv, "acc,loss\n0.9,2\nloss,acc\n2,0.9\n", "second table"),
        (csv, "epoch,loss\n1,2", "no column acc"),
        (json, '{"log_history": [{"acc": 0.9}, {"acc": NaN}, {"loss": 1}]}', "finite"),
        (json, '{"acc": ' + "[" * 100_000, "not valid JSON"),
        (jsonl, '{"acc": ' + "[" * 100_000 + "]" * 100_000 + "}", "not valid JSON"),
        (json, "{'acc': " + "(" * 20_000 + ")" * 20_000 + "}", "not valid JSON"),
        (fml, '{"a":' * 100_000, "cut short"),
        (csv, "seed,acc\n0,0.5\n1,0.7\nmean,0.6\nstd,0.1\n", "rows of statistics"),
        (csv, "model;seed;acc\na;0;0,5\na;Average;0,5\na;Std. dev.;0\n", "rows of statistics"),
        (csv, ",acc\ncount,2\nmean,0.6\nstd,0.1\n75%,0.6\nmax,0.7\n", "rows of statistics"),
        *(
            (csv, f"seed,acc\n0,0.5\n1,0.7\n{mean},0.6\n{spread},0.1\n", "rows of statistics")
            for mean, spread in [
                ("acc_mean", "acc_std"),
                ("Mean:", "Std:"),
                ("means", "stds"),
                ("Mean of 5 runs", "SD across runs"),
                ("Mean acc", "SE of mean"),
                ("mean_acc", "sd (n=5)"),
                ("acc_mean", "acc_var"),
                ("Mean acc", "Accuracy SD"),
                ("Mean accuracy", "Sample variance"),
                ("mean_acc", "se_mean"),
                ("mean", "s.e.m."),
                ("mean", "sigma"),
                ("mean-acc", "sd-acc"),
                ("average of seeds", "std over seeds"),
                ("mean (n=2)", "std (n=2)"),
                ("accMean", "accStdDev"),
            ]
        ),
        (csv, ",acc\nacc_mean,0.6\nacc_std,0.1\nacc_max,0.7\n", "rows of statistics"),
        (csv, "seed,acc\n0,0.5\n1,0.7\nSD,0.1\n", "rows of statistics"),
        (csv, "fold,acc\nfold0,0.5\nfold1,0.7\nstd,0.1\n", "rows of statistics"),
        (csv, "fold,acc\nfold0,0.5\nfold1,0.7\nacc_std,0.1\n", "rows of statistics"),
        (csv, "m,of,acc\na,mean,0.5\na,std,0.1\nb,mean,0.6\nb,std,0.05\n", "rows of statistics"),
        (fml, '{"a": {"means": {"acc": null}}}', "finite"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else None,
)
def test_what_is_no_result_says_why_and_never_falls_back(adapter, text, reason):
    with pytest.raises(NoResult, match=reason):
        adapter.read(text, "acc")


@pytest.mark.parametrize(
    "printed",
    [
        "tensor(0.7500, device='cuda:0')",
        "tensor([[7.5000e-01]], device='cuda:0', dtype=torch.float64, grad_fn=<MeanBackward0>)",
        "metatensor(0.75)",
        "np.float32(0.75)",
        "array([0.75], dtype=float32)",
        "Array(0.75, dtype=float32, weak_type=True)",
        "tf.Tensor(0.75, shape=(), dtype=float32)",
        "<tf.Tensor: shape=(), dtype=float32, numpy=0.75>",
        "Tensor(shape=[], dtype=float32, place=Place(gpu:0), stop_gradient=True, 0.75)",
        "Tensor(shape=[], dtype=Float32, value= 0.75)",
        "Decimal('0.75')",
        "[0.75]",
    ],
)
def test_a_number_is_found_however_a_library_wraps_it(printed):
    assert regex.read(f"acc {printed}, loss {printed}", r"acc (\S+)") == 0.75
    assert regex.read(f"acc {printed}", r"acc (.+)") == 0.75
    assert csv.read(f"acc,epoch\n{printed},1", "acc") == 0.75
    assert csv.read(f'acc,epoch\n"{printed}",1', "acc") == 0.75
    assert json.read(stdlib_json.dumps({"acc": printed}), "acc") == 0.75
    assert jsonl.read(f"{{'acc': {printed}, 'loss': {printed}}}", "acc") == 0.75


@pytest.mark.parametrize(
    "printed",
    ["tensor([0.75, 0.5])", "Fraction(3, 4)", "exp(2)", "tensor(nan, device='cuda:0')", "f(n=3)"],
)
def test_a_wrapper_of_anything_but_one_number_is_no_result(printed):
    for key in (r"acc (\S+)", "acc (.+)"):
        with pytest.raises(NoResult, match="not a finite number"):
            regex.read(f"acc {printed}", key)


@pytest.mark.parametrize(
    ("key", "text"),
    [(r"^((?:\d|\d\d)+)$", "1" * 200 + "!"), (r"\d*\d*x|(!)", ("1" * 300 + "!") * 50_000)],
    ids=["one slow match", "many quick ones"],
)
def test_a_slow_pattern_is_stopped(monkeypatch, key, text):
    monkeypatch.setattr(regex, "_MOST_SECONDS", 0.2)
    with pytest.raises(NoResult, match="simplify the pattern"):
        regex.read(text, key)


def test_the_official_format_averages_the_chosen_datasets():
    means = {"a": {"acc": 0.5, "f1": 1}, "b": {"acc": 1, "f1": 0}, "c": {"acc": 0}}
    means["c"]["constraint_violated"] = True
    text = stdlib_json.dumps({name: {"means": each} for name, each in means.items()})
    assert fml.read(text, "a,b:acc") == {"acc": 0.75, "f1": 0.5}
    assert fml.read(text, "acc").keys() == {"acc", "violation"}
    assert fml.read('{"acc": 0}', "a:acc") == {"acc": 0}


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(",;\t"))
def test_every_finite_number_survives_every_format(value, delimiter):
    table = io.StringIO()
    stdlib_csv.writer(table, delimiter=delimiter).writerows([["n", "acc"], ["a,b", value]])
    assert csv.read(as_shown(table.getvalue()), "acc") == value
    assert json.read(stdlib_json.dumps({"acc": value}, indent=1), "acc") == value
    assert jsonl.read(str({"acc": value}), "acc") == value
    assert regex.read(f"acc {value}.", r"acc (\S+)") == value


ODD = st.sampled_from([*"{}[]\"',;:\n\r\0 -.%e19", "acc", '{"acc":', "\x1b["])
NOISE = st.lists(ODD, max_size=4) | st.lists(ODD)


@given(NOISE, st.sampled_from(["", '\n{"acc": 1}\n', "\nacc\n1\n"]), NOISE)
def test_any_text_is_a_number_or_no_result(cases, before, result, after):
    numbers = 0
    for adapter in (csv, json, jsonl):
        try:
            text = as_shown("".join([*before, result, *after]))
            assert isinstance(adapter.read(text, "acc"), float)
            numbers += 1
        except NoResult as reason:
            assert str(reason)
    cases(number=numbers, no_result=numbers < 3)


def test_a_new_adapter_is_one_new_file(task, tmp_path):
    write_files(tmp_path, {"more/last_word.py": "def read(text, key): return text.split()[-1]"})
    write_files(task, {"repo/train.py": "print('accuracy', 0.75)"})
    result = '[result]\nadapter = "last_word"\nval = { file = "-" }'
    edit_task(task, '[score]\nrun = "python private/score.py"', result)
    program = """
import fmlbench, fmlbench.adapters.results
fmlbench.adapters.results.__path__.append("more")
with fmlbench.open_lab("toy") as lab:
    print(lab.baseline.score)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0.75\n"


def test_a_history_that_ends_without_the_key_is_no_result():
    with pytest.raises(NoResult, match="lacks the key"):
        json.read('{"history": [{"acc": 0.9}, {"error": "diverged"}]}', "history.-1.acc")
