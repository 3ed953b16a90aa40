import pytest

from fmlbench import InputError
from fmlbench.task.patches import patched

PATCH = """\
--- a/a.py
+++ b/a.py
@@ -1,2 +1,2 @@
 x = 1
-y = 2
+y = 3
--- a/old.py
+++ /dev/null
@@ -1 +0,0 @@
-gone
--- /dev/null
+++ b/sub/new.py
@@ -0,0 +1 @@
+new
"""
FILES = {"a.py": "x = 1\ny = 2\n", "old.py": "gone\n", "same.py": ""}


@pytest.mark.parametrize(
    "saved", [PATCH.encode(), PATCH.replace("\n", "\r\n").encode("utf-16"), PATCH[:-1].encode()]
)
def test_a_patch_becomes_edits(tmp_path, saved):
    (tmp_path / "p").write_bytes(saved)
    edits = {"a.py": "x = 1\ny = 3\n", "old.py": None, "sub/new.py": "new\n"}
    assert patched(FILES, tmp_path / "p") == edits


def test_a_patch_that_adds_other_than_utf_8_is_refused(tmp_path):
    (tmp_path / "p").write_bytes(PATCH.replace("+new", "+né").encode("cp1252"))
    with pytest.raises(InputError, match="not UTF-8"):
        patched(FILES, tmp_path / "p")


def test_a_patch_that_does_not_fit_names_the_file(tmp_path):
    (tmp_path / "p").write_text(PATCH)
    with pytest.raises(InputError, match=r"a\.py"):
        patched(FILES | {"a.py": "other\n"}, tmp_path / "p")
