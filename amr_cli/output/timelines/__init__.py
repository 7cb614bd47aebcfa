"""Markers and cuts, in the formats that editors import."""
