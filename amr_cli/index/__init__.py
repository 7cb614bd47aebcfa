"""A lasting index of many recordings: how it is stored, built and searched."""
