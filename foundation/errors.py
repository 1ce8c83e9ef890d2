"""Why a service said no. Pages, the API and commands each show these in their own way."""


class Refused(Exception):
    status = 400
    headers: dict[str, str] = {}


class Invalid(Refused):
    status = 422

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413


class Throttled(Refused):
    status = 429

    def __init__(self, message: str, wait_sec: int) -> None:
        super().__init__(message)
        self.headers = {"Retry-After": str(wait_sec)}
