"""The agent's random generator, whose place in its stream is a number that the log can hold."""

import random


class CountingRandom(random.Random):
    """Gives the same numbers as `random.Random`, but for `gauss`."""

    position = 0  # in 32-bit words

    def random(self) -> float:
        self.position += 2
        return super().random()

    def getrandbits(self, k: int, /) -> int:
        self.position += -(-k // 32)
        return super().getrandbits(k)

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        drawn = super().gauss(mu, sigma)
        self.gauss_next = None  # a spare value, which the position could not account for
        return drawn

    def skip_to(self, position: int) -> None:
        while self.position < position:
            self.getrandbits(32 * min(position - self.position, 2**16))
