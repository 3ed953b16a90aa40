"""Run the repository's main script, with the held-out images of the split that is named."""

import os
import runpy
import sys

import allow_torchvision  # noqa: F401
from experiment import OUT, SEED, SETTINGS

if __name__ == "__main__":
    split = sys.argv[1]
    sys.argv[1:] = [
        "--experiment=splitMNIST",
        "--scenario=class",
        "--si",
        "--no-save",
        f"--iters={SETTINGS['iterations']}",
        f"--seed={SEED}",
        f"--data-dir={os.environ['FMLBENCH_DATA']}/{split}",
        f"--results-dir={OUT / split}",
    ]
    runpy.run_path("main.py", run_name="__main__")
