"""Why an operation was refused. The API and the pages each turn these into their own kind of answer."""

from workflows.engine import Refused
from workflows.language.limits import Limit
from workflows.language.problems import Invalid, Problem

__all__ = ["BadRequest", "Forbidden", "Invalid", "NotFound", "Refused", "TooLarge", "Unavailable", "invalid"]


class NotFound(Refused):
    """It does not exist, or belongs to another tenant."""

    def __init__(self, message: str) -> None:
        super().__init__("not_found", message)


class BadRequest(Refused):
    """The request is well formed, but names something that cannot be used."""


class Forbidden(Refused):
    def __init__(self, message: str, code: str = "forbidden") -> None:
        super().__init__(code, message)


class Unavailable(Refused):
    """Something that Stepwell relies on has failed. The same request may work later."""


class TooLarge(Exception):
    def __init__(self, what: str, limit: Limit) -> None:
        super().__init__(f"{what} is larger than {limit}.")


def invalid(field: str, message: str, code: str = "invalid") -> Invalid:
    return Invalid(Problem(code, message, (field,)))
