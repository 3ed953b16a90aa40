"""Finds which file a line of a reply names."""

import re
from collections.abc import Collection

from fmlbench.task.context import is_code

_LEAD = re.compile(
    r"(#+ ?|// ?|[-*] |\d+[.)] )?[-=*` ]*((new |updated )?(file ?name|file|path)\**:|new file )?",
    re.I,
)
_REMARK = re.compile(r"[*`:]* ?(\([^()]*\)|\[[^\[\]]*\]|[-–—] new( file)?)[*:]*$", re.I)
_PATH = re.compile(r"[\w./\\-]*\.[A-Za-z]\w*|[\w.-]*(/[\w.-]+)+")
_WORD = re.compile(r"[\w./-]*\w")
_LONGEST_LINE = 1100
# What a remark may say of a block that is the whole file, or of a file that is new.
_WHOLE = re.compile(
    r"\W*(a |the )?((whole|full|complete|entire|rewrit\w+|new|replace\w*|overwrit\w+)\W*)+"
    r"(file|version|text|contents?)?\W*",
    re.I,
)
_PART = re.compile(r"\b(function|method|class|lines?|part|section|append\w*)\b(?![/.]\w)", re.I)
_COMPARED = re.compile(r"\b(as in|like|unlike|see|than) +[*`]*[\w./-]+", re.I)
_WHOLE_FILE = re.compile(
    r"\b(whole|full|complete|entire|new|updated|revised|rewritten|rewrite|replace|overwrite)"
    r"( (version|text|contents?|source|code)( of| for)?)?( the)?( file\b| [*`\"']*[\w./-]+\.\w)"
    r"|\bin full\b",
    re.I,
)
_APPENDS = re.compile(
    r"\bappend\b|\b(add|insert|put)\b.{0,40}\b(at|to) the (end|top|bottom)\b", re.I
)
_NEW = re.compile(r"\b(new|creat\w+|add\w*|sav\w+|put\w*|writ\w+)\b", re.I)


class Paths:
    """The paths of a repository, against which the names in a reply are read."""

    def __init__(self, editable: Collection[str] = (), protected: Collection[str] = ()) -> None:
        self.editable = editable
        self.protected = protected

    def resolve(self, name: str) -> str:
        """Return the one editable path that ends in this name, or else the name itself."""
        name = name.removeprefix("./")
        if name in self.editable or name in self.protected:
            return name
        fitting = [path for path in self.editable if path.endswith(f"/{name}")]
        return fitting[0] if len(fitting) == 1 else name

    def alone_in(self, line: str) -> str | None:
        """Return the path in a line that holds nothing else but Markdown, a label and a remark."""
        line = line.strip()
        if line in self.editable:
            return line
        if len(line) > _LONGEST_LINE:
            return None
        lead = _LEAD.match(line)
        assert lead
        name = _REMARK.sub("", line[lead.end() :]).strip(" *`:\"'=").removeprefix("./")
        name = name.removesuffix("---").rstrip()
        if name not in self.editable and not _PATH.fullmatch(name):
            return None
        is_new = re.search(r"\bnew\b", line.replace(name, ""), re.I)
        return name if is_new else self.resolve(name)

    def as_a_file_in(self, line: str) -> str | None:
        """Do as `alone_in` for a line of code, where `os.path` is no file and `model.py` is one."""
        path = self.alone_in(line)
        return path if path and self._is_file(path) else None

    def among(self, words: str) -> list[str]:
        """List the files that a sentence, or a fence's info string, names."""
        paths = map(self.resolve, _WORD.findall(words[-_LONGEST_LINE:]))
        return list(dict.fromkeys(filter(self._is_file, paths)))

    def introduced_by(self, line: str) -> str | None:
        """Return the file of which the line's last sentence speaks, if there is no doubt of it."""
        sentence = _COMPARED.sub("", last_sentence(line))
        named = [path for path in self.among(sentence) if path not in self.protected]
        if len(named) == 1 and (named[0] in self.editable or _NEW.search(sentence)):
            return named[0]
        return None

    def _is_file(self, path: str) -> bool:
        if path in self.editable or path in self.protected or is_code(path):
            return True
        _, dot, suffix = path.rpartition(".")
        return bool(dot) and any(known.endswith(f".{suffix}") for known in self.editable)


def last_sentence(line: str) -> str:
    return re.split(r"(?<=[.!?]) +(?=[A-Z])", line[-_LONGEST_LINE:].strip())[-1]


def says_whole(line: str) -> bool:
    """Tell whether a sentence says that the block below it is all of a file."""
    sentence = last_sentence(line)
    return bool(_WHOLE_FILE.search(sentence) and not _PART.search(sentence))


def says_to_append(line: str) -> bool:
    """Tell whether a sentence says that the block below it is to be added to a file."""
    return bool(_APPENDS.search(last_sentence(line)))


def has_a_doubtful_remark(label: str) -> bool:
    """Tell whether a path is followed by a remark such as "(the changed function)"."""
    remark = _REMARK.search(label.strip())
    return bool(remark and not _WHOLE.fullmatch(remark[0]))
