"""From scores to ranked moments in seconds, each with a confidence."""
