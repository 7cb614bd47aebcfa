"""Annotations, labels and clips, as people and public data sets store them."""
