"""Audio files in, blocks of samples out."""
