"""A toy task with draws, in shell so that a step takes a moment."""

import tomli_w

from support import write_files

TASK_FILE = """\
name = "{name}"
editable = ["model.sh"]

[source]
path = "repo"

[metric]
name = "score"
goal = "max"
best = 1.0
worst = 0.0

[prepare]
run = "sh private/prepare.sh"
{draws}

[[stage]]
run = "sh train.sh"
data = ["hint"]

[score]
run = "sh private/score.sh"
{extra}"""

# The data holds the draw's last three digits, and the file `prepared` notes each preparation.
PREPARE = """\
echo "$FMLBENCH_DRAW" >> {notes}
printf '000%s' "$FMLBENCH_DRAW" | tail -c 3 > "$FMLBENCH_DATA/hint"
head -c {size} /dev/zero > "$FMLBENCH_DATA/bulk"
"""
TRAIN = """\
. ./model.sh
echo "0.$SKILL$(cat "$FMLBENCH_DATA/hint")" > "$FMLBENCH_OUT/answer"
"""
# Validation shows the data that the stage had, and test the draw that the scorer was told.
SCORE = """\
val=$(cat "$FMLBENCH_OUT/answer")
test=$(echo "$val" | head -c 3)$(printf '000%s' "$FMLBENCH_DRAW" | tail -c 3)
echo '{"val": {"score": '$val'}, "test": {"score": '$test'}}'
"""
AGENT = """\
USES_MODEL = False

def search(lab):
    while lab.steps_left:
        lab.step({"model.sh": "SKILL=5"})
"""
BETTER = {"model.sh": "SKILL=5"}
SECRET_BY_DEFAULT = '[profile.hard]\ndraw = "secret"\n'


def write_drawn(folder, draws=True, extra=SECRET_BY_DEFAULT, size=0):
    declared = {"draws": "draws = true", "extra": extra} if draws else {"draws": "", "extra": ""}
    files = {
        "task.toml": TASK_FILE.format(name=folder.name, **declared),
        "repo/model.sh": "SKILL=1",
        "repo/train.sh": TRAIN,
        "private/prepare.sh": PREPARE.format(notes=folder.parent / "prepared", size=size),
        "private/score.sh": SCORE,
        "../mine.py": AGENT,
    }
    folder.mkdir()
    return write_files(folder, files)


def score_on(draw, skill=1):
    """What validation and test both give on a draw."""
    return float(f"0.{skill}{draw % 1000:03}")


def prepared(task):
    """The draws that have been prepared so far, in order."""
    return list(map(int, (task.parent / "prepared").read_text().split()))


def write_drawn_sweep(folder, **keys):
    standard = {"tasks": ["drawn"], "agents": ["mine.py"], "steps": 1, "sandbox": "none"}
    (folder / "study.toml").write_text(tomli_w.dumps(standard | keys))
    return folder / "study.toml"
