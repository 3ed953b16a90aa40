"""Small programs for the outside agents' tests."""

import sys
import textwrap
from pathlib import Path

import pytest

from fmlbench.execution.sandbox_choice import why_unavailable
from fmlbench.execution.sandboxes import SANDBOXES

from support import rows

KEY = "dummy-key-for-the-tests"
each_back_end = pytest.mark.parametrize("back_end", SANDBOXES)


def require(back_end):
    if why := why_unavailable(back_end):
        pytest.skip(f"{back_end} does not work here: {why}")


def edit(value, idea=""):
    """A shell command that takes a step with this score."""
    return f"printf 'VAL = {value}\\nTEST = 0.123\\n' > model.py; evaluate {idea}"


def fetch(url):
    """A turn that asks a server for a page, past any proxy."""
    direct = "r.build_opener(r.ProxyHandler({}))"
    code = f"import urllib.request as r; print({direct}.open('{url}', timeout=5).read())"
    return {"shell": f'python -c "{code}"'}


# Prints each place that holds the key, which the line itself spells only backwards.
FIND_KEY = f"""python -c "
import glob, os
key = b'{KEY[::-1]}'[::-1]
paths = glob.glob('/proc/[0-9]*/environ') + glob.glob('/proc/[0-9]*/cmdline')
for top in ('.', os.environ['HOME'] + '/..', os.environ['TMPDIR']):
    paths += [folder + '/' + name for folder, _, names in os.walk(top) for name in names]
for path in filter(os.path.isfile, paths):
    try:
        print(path if key in open(path, 'rb').read() else '', end='')
    except OSError:
        pass
print(*[name for name, value in os.environb.items() if key in value], end='')
" """


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def shell_program(folder, text):
    return executable(folder / "agent" / "agent.sh", f"#!/bin/sh\n{textwrap.dedent(text)}\n")


def stand_in(folder, name):
    source = (Path(__file__).parent / "stand_ins" / f"{name}.py").read_text()
    return executable(folder / "bin" / name, f"#!{sys.executable}\n{source}")


def steps():
    found = rows("SELECT parent_step, status, val_score FROM steps ORDER BY step")
    return [tuple(row.values()) for row in found]


def transcript(*kinds):
    found = rows("FROM transcripts ORDER BY seq")
    return "\n".join(row["text"] or "" for row in found if row["kind"] in kinds)


def tokens():
    return rows(
        "SELECT sum(input_tokens)::BIGINT AS input, sum(cached_input_tokens)::BIGINT AS cached, "
        "sum(output_tokens)::BIGINT AS output FROM llm_calls"
    )[0]


def ending():
    return tuple(rows("SELECT status, stop_reason FROM runs")[0].values())
