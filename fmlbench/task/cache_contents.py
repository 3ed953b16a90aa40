"""Measures all that the user's cache holds, and chooses what to prune."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fmlbench.cache_users import is_in_use
from fmlbench.errors import unknown_name
from fmlbench.execution.tree_owners import is_abandoned
from fmlbench.execution.usage import entries_below
from fmlbench.execution.workspace import clear_abandoned_trees, remove
from fmlbench.places import cache_folder
from fmlbench.store.exported import READERS
from fmlbench.task.cache_entries import cache_entries, remove_if_idle
from fmlbench.task.cache_use import tasks_of

STALE_SECONDS = 30 * 86400


@dataclass
class CachedItem:
    """One environment, download, work tree or the like."""

    kind: str
    place: Path
    folders: list[Path]
    last_use: float
    in_use: bool = False
    is_leftover: bool = False  # nothing will use it again
    tasks: list[str] = field(default_factory=list)
    size: int = 0  # in bytes; a file that several items share counts for the first

    def remove(self) -> bool:
        """Remove it, unless it has come into use, and tell whether it is gone."""
        if self.kind == "work":
            clear_abandoned_trees(self.place.parent)
        elif self.kind == "stores":
            if not is_in_use(self.place / READERS):
                remove(self.place)
        else:
            return remove_if_idle(self.place)
        return not self.place.exists()


def cached_items() -> list[CachedItem]:
    """List and measure what the cache holds. Whatever fmlbench did not put there is left out."""
    items = [*_built(), *_work_trees(), *_store_caches()]
    items.sort(key=lambda item: item.kind != "downloads")
    first_holder: dict[int, CachedItem] = {}
    for item in items:
        for status in _statuses(item.folders):
            holder = first_holder.setdefault(status.st_ino, item) if status.st_nlink > 1 else item
            if holder is item:
                item.size += status.st_blocks * 512
            elif holder.kind == "downloads":  # a further draw of this data would need it again
                holder.last_use = max(holder.last_use, item.last_use)
                holder.in_use |= item.in_use
    return items


def chosen_items(
    items: list[CachedItem], tasks: Collection[str], kinds: Collection[str], age: float | None
) -> list[CachedItem]:
    """Return the items of these tasks alone and of these kinds that are leftovers, or this old.

    No tasks or no kinds stand for any. Some of the items may be in use.
    """
    known_tasks = {task for item in items for task in item.tasks}
    known_kinds = {item.kind for item in items}
    for what, asked, known in (("task", tasks, known_tasks), ("kind", kinds, known_kinds)):
        for name in set(asked) - known:
            raise unknown_name(f"cached {what}", name, known)
    return [
        item
        for item in items
        if (not tasks or (item.tasks and set(item.tasks) <= set(tasks)))
        and (not kinds or item.kind in kinds)
        and (age is None or item.is_leftover or time.time() - item.last_use >= age)
    ]


def grouped(items: list[CachedItem]) -> dict[tuple[str, str, bool], list[CachedItem]]:
    """Group items by their kind, their tasks and whether they are in use."""
    groups = defaultdict(list)
    for item in items:
        groups[item.kind, ", ".join(item.tasks), item.in_use].append(item)
    return dict(sorted(groups.items()))


def _built() -> Iterator[CachedItem]:
    for entry in cache_entries():
        # $FMLBENCH_CACHE may name a folder in which other programs keep things too.
        if any(entry.place.with_suffix(ending).exists() for ending in (".lock", ".users")):
            can_go_on = entry.is_complete or entry.kind == "partial-downloads"
            yield CachedItem(
                entry.kind,
                entry.place,
                entry.folders,
                entry.last_use,
                entry.in_use,
                is_leftover=not can_go_on,
                tasks=tasks_of(entry.place),
            )


def _work_trees() -> Iterator[CachedItem]:
    """Yield the work trees. The stores that Ray's nodes keep beside them have other names."""
    for folder in cache_folder().glob("work/[0-9]*/"):
        with contextlib.suppress(FileNotFoundError):  # its run has just ended
            if folder.name.isdecimal():
                left = is_abandoned(folder)
                used = folder.stat().st_mtime
                yield CachedItem("work", folder, [folder], used, not left, is_leftover=left)


def _store_caches() -> Iterator[CachedItem]:
    """Yield what was worked out from each store that is read-only. None holds a log."""
    for folder in cache_folder().glob(f"stores/{'[0-9a-f]' * 16}"):
        used = max((status.st_mtime for status in _statuses([folder])), default=0)
        yield CachedItem("stores", folder, [folder], used, is_in_use(folder / READERS))


def _statuses(folders: list[Path]) -> Iterator[os.stat_result]:
    for entry in entries_below(map(str, folders)):
        with contextlib.suppress(OSError):
            yield entry.stat(follow_symlinks=False)
