"""Recordings as frames, computed once."""
