"""Reads a table. `key` is a column, and the last row counts."""

import csv
import io
import re
from collections.abc import Iterator

from fmlbench.adapters.results import NoResult
from fmlbench.adapters.results.values import number
from fmlbench.adapters.results.wrappers import without_options

_DELIMITERS = ",;\t|"
_NAME = re.compile(r"(?!(?:nan|na|n/a|inf|none|null)$)[a-z_][\w/@.-]*", re.IGNORECASE)
_WORD = r"(?i)(?<![a-z0-9])(?:{})(?![a-z])"  # of a label such as `acc_std` or `Mean:`
_MEAN = re.compile(_WORD.format(r"mean|(?<!k[-_ ])means|avg|average"))
_DEVIATION = r"stds?|std?[. _]{0,2}(dev|err)|standard[ _](deviation|error)"
# These words also name models and metrics, such as SE-ResNet and explained_variance.
_OTHER_SPREAD = r"(?<!explained[ _])(s\.?d|s\.?e(\.?m)?(?!-)|var|variance|sigma)"
_SPREAD = re.compile(_WORD.format(f"{_DEVIATION}|{_OTHER_SPREAD}") + r"|±|\+/-")
_MEAN_WITH_SPREAD = re.compile(rf"{_MEAN.pattern}\s*(\(|±|\+/-)")
_STATISTIC = re.compile(
    _WORD.format(
        r"(min|max)(imum)?|median|count|n(?! ?=)|sum|total|range|iqr|(\d\d ?% ?)?ci[ _]?\d*|^\d\d%$"
    )
)


def read(text: str, key: str) -> float:
    """Return the column's last value, and refuse a table that is cut short or ambiguous."""
    text = without_options(text)
    try:
        delimiter = _delimiter(text, key)
        rows = _rows(text, delimiter)
        header = next(row for row in rows if _columns(row, key))
        body = [row for row in rows if row != header and not row[0].startswith("#")]
    except csv.Error:
        raise NoResult("it is not a readable table") from None
    column, *others = _columns(header, key)
    if others:
        raise NoResult(f"it has more than one column {key}")
    # A line with no delimiter is a note or a progress line, unless it could begin a row.
    if len(header) > 1:
        body = [row for row in body if len(row) > 1 or row[0].replace(".", "").isdigit()]
    if not body:
        raise NoResult("it has no row below the header")
    if any(all(map(_NAME.fullmatch, row)) for row in body[:-1]):
        raise NoResult("it holds a second table with other columns; give each a file of its own")
    if len(body[-1]) <= max(_filled(header)) or max(_filled(body[-1])) >= len(header):
        raise NoResult("its last row is cut short or has more cells than the header")
    if _ends_in_statistics(body):
        raise NoResult(
            "it ends in rows of statistics, such as mean and std, so its last row is no score; "
            "leave them out, or read the mean with the adapter regex"
        )
    return number(_last_cell(body, column), key, decimal_comma=delimiter == ";")


def _ends_in_statistics(body: list[list[str]]) -> bool:
    """Tell whether the last row holds a statistic of those above it, other than their mean."""
    *above, last = body
    for place, label in enumerate(map(_in_words, last)):
        labels = [_in_words(row[place]) for row in above if place < len(row)]
        is_numbered = place == 0 and labels and all(map(str.isdecimal, labels))
        has_mean = any(_MEAN.search(each) for each in labels if each != label)
        if _MEAN_WITH_SPREAD.search(label):
            continue
        if _SPREAD.search(label):
            follows_folds = len(labels) > 1 and all(map(_ends_in_a_digit, labels))
            is_summary = has_mean or (follows_folds and not _ends_in_a_digit(label))
        elif _STATISTIC.search(label) and not _MEAN.search(label):
            # `max_pool` below `avg_pool` names a model, so such a word needs a spread above it too.
            is_plain = _STATISTIC.fullmatch(label.rstrip(":.")) and label not in labels
            is_summary = has_mean and any([is_plain, *map(_SPREAD.search, labels)])
        else:
            continue
        if is_numbered or is_summary:
            return True
    return False


def _ends_in_a_digit(label: str) -> bool:
    return label[-1:].isdecimal()


def _in_words(label: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)  # as in `accStd`


def _delimiter(text: str, key: str) -> str:
    """Return the delimiter that splits the header into most cells."""
    widths = {
        delimiter: next((len(row) for row in _rows(text, delimiter) if _columns(row, key)), 0)
        for delimiter in _DELIMITERS
    }
    if not any(widths.values()):
        raise NoResult(f"it has no column {key}")
    return max(widths, key=lambda delimiter: widths[delimiter])


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    for row in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True):
        if any(cells := [cell.strip() for cell in row]):
            yield cells


def _columns(row: list[str], key: str) -> list[int]:
    """List the columns named `key`. Letter case counts only if some name matches exactly."""
    names = [cell.removeprefix("#").strip() for cell in row]  # NumPy writes its header so
    exact = [n for n, name in enumerate(names) if name == key]
    return exact or [n for n, name in enumerate(names) if name.casefold() == key.casefold()]


def _last_cell(body: list[list[str]], column: int) -> str:
    """Return the column's cell in the last row of the kind that fills it.

    Some loggers give training, validation and test rows of their own, blank in the others' columns.
    A blank in a row of the same kind is a NaN, as pandas writes it.
    """
    later: list[set[int]] = []
    for row in reversed(body):
        if column in (filled := _filled(row)):
            return "" if any(other < filled for other in later) else row[column]
        later.append(filled)
    return ""


def _filled(row: list[str]) -> set[int]:
    return {n for n, cell in enumerate(row) if cell}
