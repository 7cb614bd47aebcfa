"""Spoken words: transcribing them, and finding a phrase among them."""
