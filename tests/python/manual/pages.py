"""The manual's pages, as lists of code blocks."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

FENCED = r"^ *(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<code>.*?)^ *(?P=fence)$"
PARTS = re.compile(rf"{FENCED}|^#+ (?P<heading>[^\n]*)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: str
    heading: str
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page):
    text, heading = PAGES[page].read_text(), ""
    for part in PARTS.finditer(text):
        if part["heading"]:
            heading = part["heading"]
        else:
            line = text.count("\n", 0, part.start("code")) + 1
            yield Block(page, heading, line, part["language"], textwrap.dedent(part["code"]))


def anchors_of(path):
    """As GitHub makes them from the headings."""
    headings = [part["heading"] for part in PARTS.finditer(path.read_text()) if part["heading"]]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    prose = re.sub(FENCED, "", PAGES[page].read_text(), flags=re.MULTILINE | re.DOTALL)
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
