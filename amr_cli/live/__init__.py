"""Searching audio as it arrives."""
