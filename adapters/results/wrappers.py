"""Finds a number inside what a library prints around it, as in `tensor(0.75, device='cuda:0')`."""

import re

_NUMBER = r"[-+]?(?:[\d.]{1,400}+(?:[eE][-+]?\d{1,4})?|nan|inf)"
_VALUE = rf"""[\['" ]{{0,9}}+(?P<number>{_NUMBER})[\]'" ]{{0,9}}+"""
_OPTION = r"\w{1,40}=(?:[^,()\[\]\n]|\([^()\n]{0,80}\)|\[[^\[\]\n]{0,80}\]){1,120}"
_COMMA = r",\s{0,40}"
# The number comes first, as in PyTorch, NumPy and JAX, or last, as in TensorFlow and Paddle.
_WRAPPED = re.compile(
    r"(?<![\w.])(?!(?:exp|log\d*|ln|sqrt)\()(?:[A-Za-z_][\w.]{0,60}+\(|<[\w.]{1,60}+: )"
    rf"(?:{_OPTION}{_COMMA}){{0,8}}(?:(?:numpy|value)=)?{_VALUE}(?:{_COMMA}{_OPTION}){{0,8}}[)>]"
)
_BRACKETED = re.compile(rf"\[[\[ ]{{0,9}}(?P<number>{_NUMBER})[\] ]{{0,9}}\]")


def wrapped_number(text: str, start: int = 0) -> re.Match[str] | None:
    """Match one wrapped number at `start`. The match's group `number` has its digits."""
    return _WRAPPED.match(text, start) or _BRACKETED.match(text, start)


def without_options(text: str) -> str:
    """Put the bare number in place of each wrapper whose commas would split a cell or a value."""
    if "=" not in text:
        return text
    return _WRAPPED.sub(lambda found: found["number"] if "=" in found[0] else found[0], text)
