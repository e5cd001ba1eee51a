"""The architecture page against the tree that it describes, and the manual's links."""

import re

import pytest

from tests.support.manual import DOCS, page

ROOT = DOCS.parent
PLACES = {"workup": "core", "workup_training": "training", "workup_service": "service"}


def test_every_path_on_the_page_exists():
    paths = re.findall(r"`((?:workup\w*|tests|migrations)/[\w/.]*)`", page("architecture.md"))
    absent = [p for p in paths if not (ROOT / PLACES.get(p.split("/")[0], "") / p).exists()]
    assert len(paths) > 50 and absent == []


@pytest.mark.parametrize(("package", "place"), PLACES.items())
def test_every_folder_is_on_the_page(package, place):
    folders = [face.parent.name for face in (ROOT / place / package).glob("*/__init__.py")]
    assert folders and [name for name in folders if f"{name}/" not in page("architecture.md")] == []


def test_the_readme_leads_to_every_page():
    readme = page("../README.md")
    assert [path.name for path in DOCS.glob("*.md") if f"(docs/{path.name}" not in readme] == []


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_every_link_leads_somewhere(path):
    def anchors(target):
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    broken = []
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []
