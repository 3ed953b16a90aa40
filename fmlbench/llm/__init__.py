"""Language models: providers, tokens and prices."""
