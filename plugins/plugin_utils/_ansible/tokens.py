"""Reports when a ServiceAccount token that a task issued expires."""

from .._api.times import format_time
from .._operations.accounts.tokens import Token
from .action import Result
from .task import Task


def token_result(task: Task, token: Token | None) -> Result:
    if token is None:
        return {}
    expires = format_time(token.expires)
    if token.was_cut_short:
        task.warn(f"The hub limits the life of tokens, and this one expires at {expires}. Run this again before then.")
    return {"token_expires": expires}
