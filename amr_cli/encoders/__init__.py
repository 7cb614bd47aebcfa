"""Frozen encoders: windows of audio to frames, and text to tokens."""
