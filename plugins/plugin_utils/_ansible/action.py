"""The base of every action plugin: options in, one coroutine run, a result out.

An action is named after its module, whose documentation gives its options:

    class ActionModule(Action):
        constraints = Constraints(required_one_of=[("definition", "src")])

        async def execute(self, task: Task) -> Result:
            return {"changed": await deploy(task.hub, task.options["name"], check_mode=task.check_mode)}

A result never holds `invocation`, so no verbosity prints the arguments. Ansible never evaluates its strings as
templates.
"""

import importlib.util
import os
from typing import Any, ClassVar, TypeAlias

from ansible.errors import AnsibleError
from ansible.module_utils.basic import missing_required_lib
from ansible.plugins.action import ActionBase

from .._api.errors import FlotillaError, describe, stack_of
from .._api.field_errors import first_of
from .._kube.server_warnings import warning_listener
from .._runtime.gc_tuning import tune_gc
from .._runtime.open_files import raise_open_file_limit
from .compat import lead_session, native, with_warnings
from .diffs import are_edits, diff_entries
from .files import Files
from .interruption import run_interruptibly
from .logs import displaying_log
from .masking import CredentialMask
from .options import Constraints, validated_options
from .result_size import MAX_WARNINGS
from .rights_advice import rights_advice
from .task import Task

__all__ = ["Action", "Constraints", "Result", "Task", "failure"]

Result: TypeAlias = dict[str, Any]
"""What the task returns. It may set `failed` and `msg` itself, to fail and still return values.

Its `diff` is a list of `Edit`, or what Ansible itself takes.
"""


class Action(ActionBase):  # type: ignore[misc]
    """An action plugin that runs on the control node. A subclass implements `execute`."""

    constraints: ClassVar[Constraints] = Constraints()
    libraries: ClassVar[tuple[str, ...]] = ("aiohttp", "jsonpath", "lupa", "orjson")

    _requires_connection = False

    async def execute(self, task: Task) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        if missing := [library for library in self.libraries if not importlib.util.find_spec(library)]:
            return {"changed": False, "failed": True, "msg": missing_required_lib(", ".join(missing))}

        lead_session()
        tune_gc()
        raise_open_file_limit()
        module = type(self).__module__.replace(".plugins.action.", ".plugins.modules.")
        arguments = native(self._task.args)
        environment = self._environment()
        mask = CredentialMask.of(arguments, environment)
        warnings: list[str] = []
        with displaying_log(mask, no_log=bool(self._task.no_log)):
            try:
                task = Task(
                    options=validated_options(module, arguments, environment, self.constraints),
                    environment=environment,
                    check_mode=bool(self._task.check_mode),
                    diff=bool(self._task.diff),
                    no_log=bool(self._task.no_log),
                    files=Files(self._task.get_search_path(), self._loader, self._templar, task_vars or {}),
                    mask=mask,
                    given=frozenset(name for name, value in arguments.items() if value is not None),
                    warnings=warnings,
                )
                result = run_interruptibly(self._execute_and_close(task))
            except Exception as error:
                result = failure(error)

        if "msg" in result:
            result["msg"] = mask(result["msg"])
        if (diff := result.pop("diff", None)) is not None and self._task.diff:
            result["diff"] = diff_entries(diff) if are_edits(diff) else diff
        return with_warnings({"changed": False, **result}, first_of(list(dict.fromkeys(warnings)), MAX_WARNINGS))

    async def _execute_and_close(self, task: Task) -> Result:
        warning_listener.set(task.warn)
        try:
            return await self.execute(task)
        except Exception as error:
            return failure(error) | {"changed": task.has_written}
        finally:
            await task.close()

    def _environment(self) -> dict[str, str]:
        """The process's variables under those of `environment:`, which Ansible sets only for modules."""
        declared: dict[str, Any] = {}
        self._compute_environment_string(declared)
        return {**os.environ, **{name: str(value) for name, value in native(declared).items() if value is not None}}


def failure(error: BaseException) -> Result:
    """The result of a task that raised `error`. Ansible's own report of an unexpected one would quote its text."""
    errors = _flattened(error)
    messages = (str(each) if isinstance(each, AnsibleError) else describe(each) for each in errors)
    stacks = [stack_of(each) for each in errors if not isinstance(each, FlotillaError)]
    result = {"failed": True, "msg": f"{rights_advice(errors)} {'; '.join(dict.fromkeys(messages))}".lstrip()}
    return result | {"exception": "\n".join(stacks)} if stacks else result


def _flattened(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _flattened(inner)]
    return [error]
