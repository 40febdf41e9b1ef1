"""Exceptions that are reported as a message, without a traceback."""


class ExpectedError(Exception):
    """One or more errors. Each argument is a message that names the cause and the fix."""

    exit_status = 1

    def __str__(self) -> str:
        if len(self.args) == 1:
            return str(self.args[0])
        return f"{len(self.args)} errors:" + "".join(f"\n  - {message}" for message in self.args)


class InputError(ExpectedError):
    """The input files or options are invalid, so a retry cannot succeed."""

    exit_status = 2


class ToolError(ExpectedError):
    """An external program or service failed."""
