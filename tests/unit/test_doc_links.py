"""Every relative link in the Markdown pages leads to a file, and to a heading if it names one."""

from __future__ import annotations

import re

import pytest
from support.checkout import CHECKOUT

PATTERNS = ("*.md", "docs/**/*.md", "roles/*/README.md", "tests/data/*/README.md")
PAGES = sorted(page for pattern in PATTERNS for page in CHECKOUT.glob(pattern))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_of_a_page_resolves(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_and_a_missing_heading_are_both_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A hub's `id`\n[a](#a-hubs-id) [b](page.md#gone) [c](gone.md) [d](#note)\n```sh\n# note\n```\n")
    assert list(broken_links(page)) == ["page.md#gone", "gone.md", "#note"]


def test_the_readme_links_to_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []
