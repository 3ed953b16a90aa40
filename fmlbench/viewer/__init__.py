"""This package is `fmlbench view`, a local web application that follows a store as it grows."""
