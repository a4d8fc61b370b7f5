import sys

import pytest

pytest.register_assert_rewrite("commands")

from commands import ROOT, run  # noqa: E402


@pytest.fixture(scope="session")
def xor_model(tmp_path_factory):
    """Takes [batch, 2] and gives two logits."""
    path = tmp_path_factory.mktemp("model") / "xor.pt2"
    run(sys.executable, ROOT / "examples/export_xor.py", path)
    return path
