"""Fitting a network to annotated recordings."""
