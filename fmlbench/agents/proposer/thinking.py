"""Separates a reply's answer from the reasoning that local models write into the same text."""

import re

_NAMES = "think|thinking|thought|reasoning|scratchpad|analysis|reflection|draft|seed:think"
# Some models' own ends of reasoning, which a server may pass on as text.
_ENDS = (
    r"◁/think▷|<\|end_(?:of_thought|thinking)\|>|<\|channel\|>final<\|message\|>|<channel\|>"
    r"|assistantfinal|\.\.\.done thinking\."
)
# A tag between quotes is only spoken of.
_TAG = re.compile(
    rf"""(?<!["'])(?<!(?<!`)`)(?:<(/?)(?:{_NAMES})>|\[(/?)THINK\]|({_ENDS}))(?!["']|`(?!`))""", re.I
)
_EDGE_OF_A_BLOCK = re.compile(r"^ *(?:```|~~~|<{7} |>{7} |\*{3} (?:Begin|End) Patch)", re.M)


def names_reasoning(language: str) -> bool:
    """Tell whether a code fence is marked as reasoning. Its own fences would hide its end."""
    return bool(re.fullmatch(_NAMES, language.strip(), re.I))


def without_thinking(reply: str) -> str:
    """Drop the reasoning, and with it any draft. Some models omit its opening tag."""
    answer, depth, start = "", 0, 0
    last_closed = None  # where the latest closing tag within the present reasoning ends
    for tag in _TAG.finditer(reply):
        closes = any(tag.groups())
        if depth:
            depth += -1 if closes else 1
            if closes:
                start = last_closed = tag.end()
            continue
        before = answer + reply[start : tag.start()]
        begins_a_line = not before.rpartition("\n")[2].strip()
        in_code = len(_EDGE_OF_A_BLOCK.findall(before)) % 2 == 1
        if closes and (begins_a_line or not in_code):
            answer, start = "", tag.end()
        elif begins_a_line and not in_code:
            answer, depth, last_closed = before, 1, None
    # Reasoning that never ends has no answer. One that only mentions an opening tag does end.
    return answer if depth and last_closed is None else answer + reply[start:]
