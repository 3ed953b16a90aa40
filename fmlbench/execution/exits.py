"""Says in words what a command's exit code means."""

import signal

NOT_FOUND = 127
_NATIVE = "in compiled code"
_SIGNALS: dict[int, str] = {
    signal.SIGABRT: f"a failed check {_NATIVE}",
    signal.SIGBUS: f"a bad memory access {_NATIVE}, or no room for shared memory",
    signal.SIGFPE: f"a division by zero {_NATIVE}",
    signal.SIGILL: "an instruction that this processor lacks",
    signal.SIGKILL: "most likely because the system ran out of memory",
    signal.SIGPIPE: "it wrote to a pipe that nothing reads",
    signal.SIGSEGV: f"a segmentation fault {_NATIVE}",
    signal.SIGTERM: "it was asked to end",
    signal.SIGXCPU: "it reached the system's limit on CPU time",
    signal.SIGXFSZ: "a file reached the limit on its size",
}
_OF_THE_SHELL = {126: "a command could not be executed", NOT_FOUND: "a command was not found"}


def describe_exit(exit_code: int) -> str:
    """Complete a sentence about a command that failed, as in "exited with status 3"."""
    if exit_code in _OF_THE_SHELL:
        return f"exited with status {exit_code}: {_OF_THE_SHELL[exit_code]}"
    if cause := known_cause(exit_code):
        return cause
    if 0 < (number := _signal_of(exit_code)) < signal.NSIG:
        return f"was killed by signal {number} ({signal.strsignal(number)})"
    return f"exited with status {exit_code}"


def known_cause(exit_code: int) -> str | None:
    """Name one of a dozen usual causes, or return None. The code itself is not given away."""
    if (number := _signal_of(exit_code)) in _SIGNALS:
        return f"was killed by {signal.Signals(number).name}: {_SIGNALS[number]}"
    return f"failed: {_OF_THE_SHELL[exit_code]}" if exit_code in _OF_THE_SHELL else None


def _signal_of(exit_code: int) -> int:
    """Return the number of the signal, which a shell or bubblewrap reports with 128 added."""
    return -exit_code if exit_code < 0 else exit_code - 128
