"""The exceptions that callers are meant to catch."""


class AmrError(Exception):
    """A fault that the user can mend. The message is one line: what, why, and what to do."""


class BadAudio(AmrError):
    """A fault in one recording, which need not stop a search of others."""
