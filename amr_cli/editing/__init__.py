"""Writing a recording with some moments removed, silenced or kept."""
