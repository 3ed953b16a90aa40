"""The parts of `tests/bench/bench_kills.py`."""
