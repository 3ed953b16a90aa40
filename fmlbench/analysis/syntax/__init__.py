"""This package compares versions of the code by their syntax trees, without running them."""
