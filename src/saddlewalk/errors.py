"""Errors that name a fault in what the user gave. The command line prints them as one line."""


class SaddlewalkError(ValueError):
    """An argument, a file or the data cannot be used as given."""


class DataError(SaddlewalkError):
    """The data, or the file that holds them, cannot be used as given."""


class ModelFileError(SaddlewalkError):
    """A model file is damaged, or was written by a newer release."""
