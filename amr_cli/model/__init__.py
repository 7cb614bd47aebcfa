"""A model on disk, and a model ready to search."""
