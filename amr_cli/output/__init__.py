"""Results as text, sound, a picture or a page."""
