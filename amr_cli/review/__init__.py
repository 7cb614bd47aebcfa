"""A local page on which a listener marks hits right or wrong."""
