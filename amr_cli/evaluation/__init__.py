"""Scoring predictions against reference spans."""
