"""The one way from audio and a query to moments."""
