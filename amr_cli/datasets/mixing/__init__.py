"""Training recordings with known answers, mixed from labelled clips."""
