"""What each strategy sends on each built-in task. Run by `make test-tasks`.

The task, its baseline and the prompts are real. Later steps are not trained: each gets a random
score, and the baseline's other metrics and output.
"""

import os
import random
import re

import pytest

from fmlbench import open_lab
from fmlbench.agents.loading.registry import find_agent, registered_agents
from fmlbench.evaluation.scoring import Outcome, Verdict
from fmlbench.evaluation.stages import StageEvaluator

from model_server import ModelServer, asks_for_an_edit

STRATEGIES = [name for name in registered_agents() if "prompt_chars" in find_agent(name).defaults]


def words(rng, count):
    return " ".join(f"word{rng.randrange(100)}" for _ in range(count))


def reply_to(prompt, path, rng):
    """Words of the usual length, or an edit that adds lines anywhere in the main file."""
    if not asks_for_an_edit(prompt):
        return words(rng, 60)
    lines = prompt.partition(f"\n{path}\n```\n")[2].partition("\n```")[0].split("\n")
    line = rng.choice([line for line in lines if line.strip() and lines.count(line) == 1])
    added = "".join(f"\n# {words(rng, 8)}" for _ in range(5))
    edit = f"<<<<<<< SEARCH\n{line}\n=======\n{line}{added}\n>>>>>>> REPLACE"
    return f"{words(rng, 45)}\n\n{path}\n{edit}"


@pytest.fixture
def run_of(built_in, profile, monkeypatch):
    """Runs a strategy for 20 steps, and returns its Lab and the messages of each of its prompts."""
    options = {"profile": profile, "seed": 0, "draw": 0}
    with open_lab(built_in.name, steps=0, **options) as lab:
        baseline, task = lab.baseline, lab.task
    rng = random.Random()

    def evaluate(_, request):
        assert request.step, "the baseline comes from the cache"
        score = baseline.score * rng.uniform(0.7, 1.3)
        verdict = Verdict("ok", score=score, metrics=baseline.metrics | {task.metric: score})
        if rng.random() < 0.15:
            verdict = Verdict("crashed", "exited with status 1")
        return Outcome(verdict, verdict, baseline.output, 1)

    monkeypatch.setattr(StageEvaluator, "evaluate", evaluate)

    def run(name):
        rng.seed(0)
        with ModelServer() as server:
            server.answer = lambda prompt: reply_to(prompt, task.suggested[0], rng)
            model = {"model": "local-model", "base_url": server.url}
            with open_lab(built_in.name, steps=20, **options, **model) as lab:
                find_agent(name).search(lab)
        return lab, [[each["content"] for each in sent["messages"]] for sent in server.requests]

    return run


def share_of_prefixes(texts):
    common = os.path.commonprefix
    repeated = sum(
        max((len(common([text, earlier])) for earlier in texts[:at]), default=0)
        for at, text in enumerate(texts)
    )
    return repeated / sum(map(len, texts))


def files_named_by(lab):
    """The files that the description names, by their paths or as a module that it calls."""
    names = re.findall(r"[\w/]+(?=\.py\b)|(?<=`)\w+(?=\.\w+\()", lab.task.description)
    return {f"{name}.py" for name in names} & set(lab.paths())


def test_prompts_are_short_whole_and_mostly_repeat_their_start(run_of):
    assert len(STRATEGIES) >= 8
    sizes, shares = {}, {}
    for name in STRATEGIES:
        lab, prompts = run_of(name)
        task, texts = lab.task, ["".join(messages) for messages in prompts]
        assert files_named_by(lab)
        for path in {*files_named_by(lab), *task.suggested, *task.context}:
            assert lab.read(path).replace("\r\n", "\n").strip() in texts[0], (name, path)
        expected = [task.description.strip(), *lab.baseline.metrics, *task.settings, *task.data]
        assert [each for each in expected if each not in texts[0]] == []
        assert "rejected" not in {step.status for step in lab.steps}
        assert len({messages[0] for messages in prompts}) == 1
        sizes[name], shares[name] = len(texts[0]), round(share_of_prefixes(texts), 3)
    print(f"{task.name}: first prompts of {max(sizes.values())} at most; prefixes {shares}")
    assert max(sizes.values()) < 30_000, sizes
    assert min(shares.values()) >= 0.7, shares
