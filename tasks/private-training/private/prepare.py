"""Split CIFAR-10 into the private images and the held-out ones."""

from preparing import SECRET, draw_splits, read_cifar10, save
from profiles import SETTINGS


def main() -> None:
    count = SETTINGS["images"]
    images, labels = read_cifar10(count + SETTINGS["held_out"], SETTINGS["side"])
    # Noise from a seed that the candidate knows could be subtracted again.
    keys = SECRET.integers(2**62, size=2)
    save("train", images=images[:count], labels=labels[:count], keys=keys)
    held_out = count + SECRET.permutation(SETTINGS["held_out"])
    save("held_out", images=images[held_out])
    save("truth", labels=labels[held_out], split=draw_splits(len(held_out)))


if __name__ == "__main__":
    main()
