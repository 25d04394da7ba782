"""The embedder, the language model and the token counter."""
