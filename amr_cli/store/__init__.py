"""A model as it lies on disk: its manifest, its weights, and the bundled ones."""
