"""Renders a chart with `helm template`, for each group of members that have the same values and capabilities.

Values reach helm on its standard input, so they are never in a file or on a command line. Each group is rendered
twice, which shows what the chart generates.

A chart always sees an install. Many refuse an upgrade when `lookup` finds nothing, as it never does here. The one
thing taken from a rendering as an upgrade is the hooks that only such a rendering has.
"""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..._api.errors import InvalidInput
from ..._api.field_errors import listing
from ..._api.manifests import Manifest
from ..._api.redaction import MASK
from ..admission.checks import defined_resources
from ..requests.batch import gather_or_cancel
from .helm_output import is_from_crds_folder, rendered_manifests
from .hooks import Hook, ReleasePhase
from .members import Capabilities, MemberProfile, usual_capabilities
from .programs import Program, ProgramOutput, one_line
from .values import ChartValues

_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_MISSING_DEPENDENCIES = re.compile(r"missing in charts/ directory: (.*)")
_MAX_STDERR_CHARACTERS = 20_000


@dataclass(frozen=True, slots=True)
class RemoteChart:
    """What `helm pull` needs."""

    reference: str = field(repr=False)
    repo: str = field(default="", repr=False)
    version: str = ""
    plain_http: bool = False
    not_found_locally: str = ""
    """For `repo/name`, which may just as well be a mistyped path: where that was looked for."""

    def __str__(self) -> str:
        return _without_credentials(f"{self.reference} of {self.repo}" if self.repo else self.reference)


@dataclass(frozen=True, slots=True)
class Chart:
    """The option `helm`."""

    origin: Path | RemoteChart
    release_name: str
    values: ChartValues
    regenerate: Sequence[str] = ()

    def __str__(self) -> str:
        return f"chart {self.origin}"


@dataclass(frozen=True, slots=True)
class RenderedTwice:
    """Two renderings of the same input."""

    members: tuple[str, ...]
    first: Sequence[Manifest] = field(repr=False)
    second: Sequence[Manifest] = field(repr=False)


async def render_chart(
    chart: Chart,
    namespace: str,
    members: Sequence[MemberProfile],
    beside: Sequence[Manifest],
    environment: Mapping[str, str],
) -> tuple[list[RenderedTwice], list[str]]:
    """The renderings, and what helm warned of. The CRDs among the objects `beside` the chart count as served."""
    helm = Program.find("helm", environment)
    if helm is None:
        raise InvalidInput(
            f"{chart}: helm is not on the control node's PATH. "
            "Install Helm 3 or 4 there, or set PATH in the task's environment."
        )
    with tempfile.TemporaryDirectory(prefix="flotilla-chart-") as folder:
        # Pulled once, so that all renderings are of the same chart.
        path = chart.origin if isinstance(chart.origin, Path) else await _pull(helm, chart.origin, Path(folder))
        renderer = _Renderer(helm, chart, path.absolute(), namespace)
        groups = (group.serving(beside) for group in _groups(chart.values, members))
        return await gather_or_cancel(renderer.render_twice, groups), list(dict.fromkeys(renderer.warnings))


async def _pull(helm: Program, chart: RemoteChart, folder: Path) -> Path:
    reference, flags = chart.reference, [f"--destination={folder}"]
    if chart.repo.startswith("oci://"):
        reference = f"{chart.repo.rstrip('/')}/{reference}"
    elif chart.repo:
        flags.append(f"--repo={chart.repo}")
    flags += [f"--version={chart.version}"] if chart.version else []
    flags += ["--plain-http"] if chart.plain_http else []
    output = await helm.run("pull", *flags, "--", reference, about=f"chart {chart}")
    if not output.failed and (archive := await asyncio.to_thread(lambda: next(folder.iterdir(), None))):
        return archive
    cause = one_line(_without_credentials(output.stderr))
    if chart.not_found_locally:
        raise InvalidInput(f"helm.chart: {chart.not_found_locally}. Nor can helm pull it: {cause}.")
    raise InvalidInput(f"chart {chart}: cannot be pulled: {cause}. Check helm.chart, helm.repo and helm.version.")


def _without_credentials(text: str) -> str:
    return _CREDENTIALS_IN_URL.sub(f"{MASK}@", text)


@dataclass(frozen=True, slots=True)
class _Group:
    members: tuple[str, ...]
    values: bytes = field(repr=False)
    capabilities: Capabilities

    def serving(self, manifests: Iterable[Manifest]) -> "_Group":
        """As it will be once the members have the CRDs among `manifests`."""
        defined = {(each.api_version, each.kind) for manifest in manifests for each in defined_resources(manifest.body)}
        return replace(self, capabilities=replace(self.capabilities, apis=self.capabilities.apis | defined))


def _groups(values: ChartValues, members: Sequence[MemberProfile]) -> list[_Group]:
    members = sorted(members, key=lambda member: member.name)
    usual = usual_capabilities(members)
    names: dict[tuple[bytes, Capabilities], list[str]] = {}
    for member in members:
        names.setdefault((values.for_member(member), member.capabilities or usual), []).append(member.name)
    groups = [_Group(tuple(alike), *inputs) for inputs, alike in names.items()]
    return groups or [_Group((), values.for_member(None), usual)]


class _Renderer:
    def __init__(self, helm: Program, chart: Chart, path: Path, namespace: str) -> None:
        self._helm = helm
        self._chart = chart
        self._path = path
        self._namespace = namespace
        self._slots = asyncio.Semaphore(os.cpu_count() or 1)
        self.warnings: list[str] = []

    async def render_twice(self, group: _Group) -> RenderedTwice:
        first = await self._as_install(group)
        # Helm installs crds/ before it looks at a cluster. Without this, a second task would render something else.
        if (with_crds := group.serving(filter(is_from_crds_folder, first))) != group:
            group, first = with_crds, await self._as_install(with_crds)
        hooks = await self._hooks_of_upgrades(group, first)
        await next_second()
        second = await self._as_install(group)
        hooks_again = await self._hooks_of_upgrades(group, second) if hooks else []
        return RenderedTwice(group.members, first + hooks, second + hooks_again)

    async def _as_install(self, group: _Group) -> list[Manifest]:
        output = await self._template(group)
        if output.failed:
            raise self._failure(output, group)
        if said := self._said(output):
            self.warnings.append(f"{self._chart}: helm says: {said}.")
        return rendered_manifests(output.stdout)

    async def _hooks_of_upgrades(self, group: _Group, install: Sequence[Manifest]) -> list[Manifest]:
        output = await self._template(group, "--is-upgrade")
        known = {manifest.source for manifest in install}
        added = (
            [] if output.failed else [each for each in rendered_manifests(output.stdout) if each.source not in known]
        )
        return [each for each in added if (hook := Hook.of(each.body)) and hook.is_only_for(ReleasePhase.UPGRADE)]

    async def _template(self, group: _Group, *flags: str) -> ProgramOutput:
        arguments = ["template", "--include-crds", "--skip-tests", "--values=-", f"--namespace={self._namespace}"]
        arguments += [*flags, *_capability_flags(group.capabilities), "--", self._chart.release_name, str(self._path)]
        async with self._slots:
            return await self._helm.run(*arguments, about=str(self._chart), stdin=group.values)

    def _failure(self, output: ProgramOutput, group: _Group) -> InvalidInput:
        if missing := _MISSING_DEPENDENCIES.search(output.stderr):
            return InvalidInput(
                f"{self._chart}: lacks its dependencies: {missing[1]}. "
                "Run `helm dependency build` in its folder; a task never writes there."
            )
        members = f" for {listing(group.members)}" if group.members else ""
        return InvalidInput(
            f"{self._chart}: cannot be rendered{members}: {self._said(output) or 'helm gave no reason'}."
        )

    def _said(self, output: ProgramOutput) -> str:
        said = output.stderr[:_MAX_STDERR_CHARACTERS].replace("Use --debug flag to render out invalid YAML", "")
        return one_line(self._chart.values.mask(said)) if said else ""


def _capability_flags(capabilities: Capabilities) -> Iterator[str]:
    if capabilities.kubernetes_version:
        yield f"--kube-version={capabilities.kubernetes_version}"
    # Charts ask in both forms. One argument could not hold those of a cluster with many CRDs.
    for api in sorted({api for version, kind in capabilities.apis for api in (version, f"{version}/{kind}")}):
        yield f"--api-versions={api}"


async def next_second() -> None:
    """Two renderings within one second would agree on a timestamp, and hide that the chart writes one."""
    await asyncio.sleep(1 - time.time() % 1)
