"""Finds, reads and renders files on the control node, as any role does."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError, AnsibleFileNotFound
from ansible.plugins.loader import lookup_loader

from .._api.errors import InvalidInput
from .._kube.kubeconfig import is_content
from .compat import TEMPLATE_AS_TEXT, native


@dataclass(frozen=True, slots=True)
class Files:
    search_path: list[str]
    loader: Any
    templar: Any
    variables: dict[str, Any]

    def find(self, name: str, folder: str) -> Path:
        """The file or directory `name`, looked for as in any role: under `folder`, then beside it."""
        try:
            return Path(str(self.loader.path_dwim_relative_stack(self.search_path, folder, name)))
        except AnsibleFileNotFound as error:
            searched = ", ".join(dict.fromkeys(error.paths or [name]))
            raise InvalidInput(f"{name} is not on the control node; looked for {searched}") from error

    def find_for(self, option: str, name: str) -> Path:
        """As `find` under `files`, for a path that `option` gives. An empty one would find that whole folder."""
        if not name:
            raise InvalidInput(f"{option} must be a path, and not be empty.")
        if is_content(name):
            raise InvalidInput(f"{option} is text, not a path.")
        return self.find(name, "files")

    def read(self, path: Path) -> bytes:
        """The file's content, decrypted if it is a vault."""
        try:
            # The public readers either decode the text or leave the plaintext of a vault in a temporary file.
            return bytes(self.loader._get_file_contents(str(path))[0])  # noqa: SLF001
        except AnsibleError as error:
            raise InvalidInput(f"Cannot read {path}: {error}") from error

    def render(self, path: Path) -> Any:
        lookup = lookup_loader.get("ansible.builtin.template", loader=self.loader, templar=self.templar)
        try:
            (rendered,) = lookup.run([str(path)], variables=self.variables, **TEMPLATE_AS_TEXT)
            return native(rendered)
        except AnsibleError as error:
            raise InvalidInput(f"Cannot render {path}: {error}") from error
