"""Clips that are computed or rendered, for sounds that few recordings hold."""
