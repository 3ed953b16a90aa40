"""FML-bench's `{dataset: {"means": {metric: value}}}`, or a flat `{metric: value}`.

`key` is `metric`, or `dataset,dataset:metric`. The datasets' values are averaged.
"""

import contextlib
from statistics import fmean

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.json import documents
from fmlbench.adapters.results.records import leading_value
from fmlbench.adapters.results.values import number

_FLAG = "constraint_violated"


def read(text: str, key: str) -> dict[str, object]:
    listed, _, metric = key.rpartition(":")
    wanted = [name.strip() for name in listed.split(",") if name.strip()]
    results = leading_value(documents(text)[-1])
    if not isinstance(results, dict):
        raise NoResult("it is cut short or is not a JSON object")
    datasets = {
        name: entry
        for name, entry in results.items()
        if isinstance(entry, dict) and isinstance(entry.get("means"), dict)
    }
    chosen = [entry for name, entry in datasets.items() if name in wanted or not wanted]
    means = [entry["means"] for entry in chosen if metric in entry["means"]]
    if not means and metric not in results:
        raise NoResult(f"it lacks {metric}" + f" for {listed}" * bool(wanted))

    def average(name: str) -> float:
        return fmean(number(each.get(name), name) for each in means or [results])

    report: dict[str, object] = {metric: average(metric)}
    for name in means[0] if means else ():
        with contextlib.suppress(NoResult):
            report[name] = average(name)
    parts = [entry.get(name) for entry in chosen for name in ("means", "final_info_dict")]
    if any(isinstance(each, dict) and each.get(_FLAG) for each in [results, *chosen, *parts]):
        report["violation"] = f"the result is flagged {_FLAG}"
    return report
