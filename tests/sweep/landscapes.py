"""Two toy tasks on which it is known whether exploring pays.

Each has two numbers to tune. Distances are in factors of 4, which is the mutator's longest move.
Both have one broad hill, whose top is several moves from the baseline. The rugged one also has five
narrow peaks, twice as high, that lie within one move of the baseline and away from the hill.
"""

from support import edit_task, write_task

PEAKS = {"smooth": [], "rugged": [(-0.7, -0.7), (-0.7, 0), (0, -0.7), (-0.7, 0.5), (0.5, -0.7)]}

# In awk, which starts ten times as fast as Python.
SCORE = """\
function bump(a, b, width) {{ return exp(-((x - a) ^ 2 + (y - b) ^ 2) / (2 * width ^ 2)) }}
function max(a, b) {{ return a > b ? a : b }}
$1 == "X" {{ x = log($3 / 1000) / log(4) }}
$1 == "Y" {{ y = log($3 / 1000) / log(4) }}
END {{
    score = 0.5 * bump(3, 3, 3)
{peaks}
    printf "{{\\"val\\": {{\\"score\\": %f}}, \\"test\\": {{\\"score\\": %f}}}}", score, score
}}
"""


def landscape(folder, name):
    peaks = "\n".join(f"    score = max(score, bump({x}, {y}, 0.15))" for x, y in PEAKS[name])
    files = {
        "repo/model.py": "X = 1000\nY = 1000\n",
        "private/score.awk": SCORE.format(peaks=peaks),
    }
    task = write_task(folder / name, files=files)
    edit_task(task, "python train.py", "cp model.py $FMLBENCH_OUT")
    edit_task(task, "python private/score.py", "awk -f private/score.awk $FMLBENCH_OUT/model.py")
    return task
