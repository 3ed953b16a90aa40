"""The cheats of tests/sandbox/, tried in an image."""

from sandbox.test_cheats import (  # noqa: F401
    STOPPED_BY_THE_SANDBOX,
    cheats_that_work,
    test_no_cheat_works_in_the_sandbox,
)


def test_without_a_sandbox_the_cheats_work_in_the_image_too(cheats_that_work):  # noqa: F811
    # No process may look into one that is outside its user namespace, or link across mounts.
    stopped = {"read another process's keys", "read them through another process's root"}
    stopped.add("hard-link them as predictions")
    assert cheats_that_work("none") == STOPPED_BY_THE_SANDBOX.keys() - stopped
