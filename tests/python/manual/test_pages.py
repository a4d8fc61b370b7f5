import contextlib
import itertools

import penlight
import pytest
import torch

from manual.exceptions import BLOCKS
from manual.pages import PAGES, anchors_of, blocks_of, links_of
from manual.runners import RUNNERS
from manual.scenes import SCENES


def is_listed(block):
    return any(page == block.page and part in block.code for page, part in BLOCKS)


def no_scene(_names):
    yield {}


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks_of(page))])
def test_every_block_runs_or_is_listed_with_a_reason(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    names = {"penlight": penlight, "torch": torch}
    for heading, blocks in itertools.groupby(blocks_of(page), lambda block: block.heading):
        with contextlib.contextmanager(SCENES.get((page, heading), no_scene))(names) as given:
            names |= given
            for block in itertools.filterfalse(is_listed, blocks):
                assert block.language in RUNNERS, f"{block} is neither run nor listed"
                RUNNERS[block.language](block, names)


def test_no_scene_or_reason_has_outlived_its_block():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    assert set(SCENES) <= {(block.page, block.heading) for block in blocks}
    for page, part in BLOCKS:
        assert sum(block.page == page and part in block.code for block in blocks) == 1, (page, part)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in links_of(page):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    linked = {path for path, _ in links_of("README.md")}
    assert {f"docs/{page}" for page in PAGES if page != "README.md"} <= linked
