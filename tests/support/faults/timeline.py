"""What the test did and what the observer saw, in one file, for finding the cause of a breach."""

from __future__ import annotations

import time

from support.faults.promises import BINDINGS


class Timeline:
    def __init__(self):
        self._began = time.time()
        self._notes = []

    def note(self, text):
        self._notes.append((time.time(), text))

    def write(self, path, history, breaches):
        lines = [*self._notes, *((when, f"BREACH: {text}") for text, when in breaches.items())]
        for state in history.all_states():
            if state.key in history.steady or state.key.kind in (*BINDINGS, "Cluster"):
                text = _describe(state)
                if state.previous is None or text != _describe(state.previous):
                    lines.append((state.seen, text))
        path.write_text("".join(f"{when - self._began:8.2f} {text}\n" for when, text in sorted(lines)))


def _describe(state):
    parts = [f"  {state.server}: {state.key}", state.uid[:4], state.version]
    if state.gone:
        parts.append("GONE")
    if state.key.kind != "Cluster":
        parts.append(f"generation={state.generation}")
    parts += [f"{target['name']}={target.get('replicas', '')}" for target in state.spec.get("clusters", ())]
    parts += [f"{name}={value}" for name, value in state.status.items() if isinstance(value, int)]
    return " ".join([*parts, *(f"{each['type']}={each['status']}" for each in state.status.get("conditions") or ())])
