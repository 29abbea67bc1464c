"""The exceptions, sorted by what a caller can do about them."""


class Error(Exception):
    """The base of sayso's exceptions. A message names its subject and the remedy."""


class ConfigError(Error, ValueError):
    """A setting is wrong. Nothing works until it is corrected."""


class InputError(Error, ValueError):
    """One input cannot be used. The engine and the other inputs are unaffected."""


class ModelError(Error):
    """The model cannot be fetched, converted or opened."""


class DeviceError(Error, RuntimeError):
    """The device is missing or has failed. The engine is of no further use."""


class ForkError(Error, RuntimeError):
    """This process was forked from one that had already used sayso."""


for _exception in (Error, *Error.__subclasses__()):
    _exception.__module__ = "sayso"
