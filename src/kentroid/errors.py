"""What kentroid tells the user when the data or the settings are at fault."""


class InputError(ValueError):
    """Data or settings that cannot be used. The message is one line: the cause and the way out."""


class ClusteringWarning(UserWarning):
    """The fit is valid, but is not quite what was asked for."""
