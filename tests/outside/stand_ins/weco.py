"""Takes the documented flags of `weco run`, and swaps candidates in and out as Weco 0.4.0 does."""

import argparse
import os
import re
import subprocess
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("verb", choices=["run"])
parser.add_argument("--sources", nargs="+", type=Path, required=True)
parser.add_argument("--goal", choices=["maximize", "minimize"], required=True)
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--output", choices=["plain"], required=True)
for flag in ("--eval-command", "--metric", "--additional-instructions"):
    parser.add_argument(flag, required=True)
for flag in ("--model", "--eval-timeout", "--log-dir"):
    parser.add_argument(flag)
for flag in ("--no-open", "--apply-change"):
    parser.add_argument(flag, action="store_true", required=True)
given = parser.parse_args()
assert os.environ["WECO_API_KEY"]
print(given.goal, given.model, Path(given.additional_instructions).read_text())

source = given.sources[0]
original = source.read_text()
for step in range(given.steps + 1):  # the first is the unchanged code
    source.write_text(original + f"VAL = {step / 10}\n" * bool(step))
    printed = subprocess.run(given.eval_command, shell=True, capture_output=True, text=True).stdout
    source.write_text(original)
    print("measured", *re.findall(rf"^{given.metric}: (.*)", printed, re.MULTILINE))
