"""The exceptions that users may meet. What a site does wrong is a value, and never one of these."""


class UsageError(ValueError):
    """A setting, a seed or an input file cannot be used."""


class SelectorError(UsageError):
    """A selector is not valid, or does not find what it must. Its message holds no secret."""


class StateError(Exception):
    """The state folder cannot be used: it is damaged, full, too new or busy."""


class HandlerError(Exception):
    """A handler has failed on some pages. All the others are saved."""
