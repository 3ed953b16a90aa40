"""Says what needs Linux. Reading and analysing a store does not."""

import sys

from fmlbench.errors import FmlbenchError


def require_linux(what: str) -> None:
    """Raise `FmlbenchError` on any other system. `what` names the command or the function."""
    if sys.platform != "linux":
        raise FmlbenchError(
            f"{what} needs Linux, as in WSL 2 or a container. Here a store or an export can be "
            "queried, viewed and reported."
        )
