"""The rows of the runtime's operator tables, read from its source.

`python tests/python/operators/catalogue.py` rewrites the list in docs/operators.md.
"""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[3]
MANUAL = ROOT / "docs/operators.md"
LIST_HEADING = "## The list\n"


def schemas(source):
    """Yields (name, parameter declarations) for each name of each row."""
    code = re.sub(r'"\s+"', "", source.read_text())
    if source.stem == "functions":
        code += (ROOT / "src/core/functions.h").read_text()
    row = r'\b(?:op<|of_one_real\()[^"]*"([^"(]*)\(([^"]*)\)"'
    for names, parameters in re.findall(row, code):
        for name in names.split("|"):
            yield name, re.findall(r"(?:\[[^]]*\]|[^, ])+", parameters)


def sources():
    folders = ("tensor", "nn", "complex", "matrices")
    return [path for name in folders for path in sorted(ROOT.glob(f"src/aten/{name}/*.cpp"))]


def all_schemas():
    return [row for source in sources() for row in schemas(source)]


def manual_with_list():
    sections = [MANUAL.read_text().partition(LIST_HEADING)[0] + LIST_HEADING]
    for source in sources():
        if names := sorted({name.partition(".")[0] for name, _ in schemas(source)}):
            entry = f"- **{source.stem.capitalize().replace('_', ' ')}:** " + ", ".join(
                f"`{n}`" for n in names
            )
            sections.append(textwrap.fill(entry, 100, subsequent_indent="  "))
    return "\n".join(sections) + "\n"


if __name__ == "__main__":
    MANUAL.write_text(manual_with_list())
