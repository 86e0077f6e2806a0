"""Reports when a ServiceAccount token that a task issued expires."""

from .._api.times import format_time
from .._operations.accounts.tokens import Token
from .action import Result
from .task import Task


def token_result(task: Task, token: Token | None, *, renews: bool = True) -> Result:
    if token is None:
        return {}
    expires = format_time(token.expires)
    if token.was_cut_short and renews:
        task.warn(
            f"The hub limits the life of tokens to {token.lifetime / 3600:g} h. The reconciler renews its own, but "
            f"must be running by {expires}. If it is ever down for half that life, run this again."
        )
    return {"token_expires": expires}
