"""Other people's sound classifiers, to learn from or to blend in."""
