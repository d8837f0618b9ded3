"""The one error that is the user's to mend."""


class InputError(Exception):
    """A bad file or setting. The command line shows its message as one line, with no traceback."""
