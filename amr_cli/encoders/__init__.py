"""Samples to streams, and text to tokens: the frozen encoders, and the cache of their work."""
