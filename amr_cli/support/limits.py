"""The largest inputs that are accepted. Anything past them is refused before work starts."""

MAX_HOURS = 72
MAX_QUERIES = 1000
MAX_QUERY_CHARACTERS = 500
