"""What is known of single official tasks, and stands in none of their files."""

from fmlbench.terminal import warn

OFFICE_HOME = "Generalization_domainbed_officehome"

# Python that fetches into the home folder what a step would fetch. It is empty where the code only
# looks as though it downloads, since the official set-up has already put the data in place.
STEP_DOWNLOADS = {
    "Fairness_fairlearn": """\
from sklearn.datasets import fetch_openml

fetch_openml("adult", version=2)
""",
    "Generalization_domainbed": "",
    OFFICE_HOME: """\
import timm
import torchvision

torchvision.models.resnet50(pretrained=True)
timm.create_model("resnet50.ram_in1k", pretrained=True)
""",
    "Privacy_privacymeter": "",
    "Robustness_and_Reliability_art": """\
from pathlib import Path

from art.utils import load_mnist

load_mnist(raw=True)
# It names this folder, which steps cannot write to. ART would then download to another.
(Path.home() / ".art/config.json").unlink(missing_ok=True)
""",
    "Unlearning_open_unlearning": """\
from datasets import load_dataset
from huggingface_hub import snapshot_download

snapshot_download("open-unlearning/tofu_Llama-3.2-1B-Instruct_full")
for part in ("forget10", "retain90"):
    load_dataset("locuslab/TOFU", part)
""",
}


def warn_if_unsound(task: str) -> None:
    """Warn of an official task whose scores do not measure what it says."""
    if task == OFFICE_HOME:
        warn(
            f"{task} has no object classes as the official set-up lays it out: DomainBed takes "
            "the folders train and val for its two classes, so always answering train scores "
            "0.8782. The built-in task domain-shift has Office-Home's 65 classes."
        )
