"""The exceptions that wdc raises on purpose."""


class UserError(ValueError):
    """A mistake that the user can put right. The command line prints its message and exits with 2."""


class DivergedError(FloatingPointError):
    """Training produced a loss or a metric that is not finite."""


class ExportError(RuntimeError):
    """A model could not be exported, or the exported one gave other answers."""
