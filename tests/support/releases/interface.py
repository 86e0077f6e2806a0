"""A collection's public interface, read as a user would: from ansible-doc, --help and /metrics.

An interface maps a name such as "module hub: option state" to the facts that a user relies on.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families
from support.playbooks import isolated_environment
from support.releases import read_lines, write_lines
from support.services import COMMAND

_COLLECTION = "flotilla.kube"
_PLUGIN_TYPES = ("module", "filter", "test", "inventory", "lookup")
# Which of these a scrape shows depends on the fleet's failures.
_OPEN_LABELS = ("reason",)


def save(path, interface):
    write_lines(path, ({name: interface[name]} for name in sorted(interface)))


def load(path):
    return {name: facts for line in read_lines(path) for name, facts in line.items()}


def offered_by(checkout, home, environment=None):
    """Everything but the metrics. `environment` must lead to `checkout`, where that is not the one under test."""
    (home / "ansible.cfg").touch()
    variables = isolated_environment(home) | {"COLUMNS": "200", "PYTHONWARNINGS": "ignore"} | (environment or {})

    def run(*command):
        return subprocess.check_output(command, env=variables, cwd=home, stdin=subprocess.DEVNULL, text=True)

    dump = json.loads(run(Path(sys.executable).with_name("ansible-doc"), "--metadata-dump", _COLLECTION))["all"]

    def documented(kind):
        return {f"{kind} {name.removeprefix(f'{_COLLECTION}.')}": each for name, each in dump[kind].items()}

    interface = {f"playbook {path.stem}": {} for path in checkout.glob("playbooks/*.yml")}
    for kind in _PLUGIN_TYPES:
        for name, plugin in documented(kind).items():
            assert Path(plugin["doc"]["filename"]).resolve().is_relative_to(checkout), f"{name} is another checkout's"
            interface.update(_plugin(name, plugin))
    for name, role in documented("role").items():
        interface.update(_role(name, role))
    for group, modules in yaml.safe_load((checkout / "meta/runtime.yml").read_text())["action_groups"].items():
        interface |= {f"action group {group}: {module}": {} for module in modules}
    return interface | dict(_flags(run(*COMMAND, "--help")))


def metrics_in(text):
    """Only the collection's own. The others are the Prometheus library's."""
    interface = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples if family.name.startswith("flotilla_") else ():
            interface[f"metric {sample.name}"] = {"type": family.type, "labels": sorted(sample.labels)}
            values = {label: value for label, value in sample.labels.items() if label not in _OPEN_LABELS}
            interface |= {f"metric {sample.name}: {label}={value}": {} for label, value in values.items()}
    return interface


def breaches(released, present):
    """Each way in which something that worked with `released` may not work with `present`."""
    found = []
    for name, was in released.items():
        if (now := present.get(name)) is None:
            found.append(f"{name} is gone")
            continue
        changed = (fact for fact in sorted({*was, *now}) if not _is_kept(fact, was.get(fact), now.get(fact)))
        found += [f"{name}: {fact} was {was.get(fact)!r} and is {now.get(fact)!r}" for fact in changed]
    for name in sorted(present.keys() - released.keys()):
        if present[name].get("required") and _parent_of(name) in released:
            found.append(f"{name} is new and required")
    return found


def _is_kept(fact, was, now):
    if fact == "choices":
        return now is None or (was is not None and all(choice in now for choice in was))
    if fact in ("aliases", "env", "supports"):
        return set(was or ()) <= set(now or ())
    if fact == "required":
        return bool(was or not now)
    return was == now


def _parent_of(name):
    owner, _, path = name.partition(": ")
    return name.rpartition(".")[0] if "." in path else owner


def _plugin(name, plugin):
    attributes = plugin["doc"].get("attributes", {})
    yield name, _sparse(supports=sorted(key for key, each in attributes.items() if each["support"] == "full"))
    yield from _fields(f"{name}: option ", plugin["doc"].get("options"))
    yield from _fields(f"{name}: returns ", plugin.get("return"))


def _role(name, role):
    yield name, {}
    yield from _fields(f"{name}: variable ", role["entry_points"]["main"].get("options"))
    folder = Path(role["path"], "roles", name.removeprefix("role "))
    for variable, value in yaml.safe_load((folder / "defaults/main.yml").read_text()).items():
        yield f"{name}: default of {variable}", {"default": value}


def _fields(prefix, fields):
    for name, field in (fields or {}).items():
        facts = _sparse(
            **{fact: field.get(fact) for fact in ("type", "elements", "aliases")},
            required=field.get("required") or None,
            choices=list(field.get("choices") or ()),
            env=[variable["name"] for variable in field.get("env", ())],
        )
        yield prefix + name, facts | ({} if field.get("default") is None else {"default": field["default"]})
        yield from _fields(f"{prefix}{name}.", field.get("suboptions") or field.get("options") or field.get("contains"))


def _flags(usage):
    for entry in re.split(r"\n(?=  -)", usage)[1:]:
        if flag := re.match(r"  (--[\w-]+)( \S)?", entry):
            default = re.search(r"default: (\S+)", entry)
            yield f"service: flag {flag[1]}", _sparse(takes_value=bool(flag[2]), default=default and default[1])


def _sparse(**facts):
    return {fact: value for fact, value in facts.items() if value not in (None, [])}
