"""The errors that a command reports as one message, with no traceback."""


class InputError(ValueError):
    """A file, folder, array or setting that cannot be used, and why."""


class TrainingError(RuntimeError):
    """A run that had started cannot go on."""
