"""Split MNIST into five contexts of two digits, each in a file that only its own stage sees."""

from preparing import draw_splits, read_mnist, save


def main() -> None:
    images, labels = read_mnist("train")
    for context in range(5):
        rows = labels // 2 == context
        save(f"context-{context + 1}", images=images[rows], labels=labels[rows])
    images, labels = read_mnist("t10k")
    save("held_out", images=images)
    save("truth", labels=labels, split=draw_splits(len(labels)))


if __name__ == "__main__":
    main()
