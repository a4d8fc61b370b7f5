"""Files that are no model of ours are recognised, and the error says how to export one."""

import gzip

import penlight
import pytest
import torch
from pte_cases import paths

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

NET = torch.nn.Linear(2, 2)
# A ModelProto's first fields: its version, then the producer's name.
ONNX = b"\x08\x09\x12\x07pytorch"


def script():
    return torch.jit.trace(NET, torch.ones(2))


WRITERS = {
    "TorchScript model from torch.jit.save": lambda path: script().save(str(path)),
    "lite interpreter": lambda path: script()._save_for_lite_interpreter(str(path)),
    "pickled state dict": lambda path: torch.save(NET.state_dict(), path),
    "from torch.save": lambda path: torch.save(NET, path, _use_new_zipfile_serialization=False),
    "ONNX model": lambda path: path.write_bytes(ONNX),
    "weights of a .pte model": lambda path: path.write_bytes(paths("xor_ext")[1].read_bytes()),
    "no known format": lambda path: path.write_text("Some notes about a model."),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_the_error_names_the_format_and_the_remedy(kind, tmp_path):
    path = tmp_path / "model.pte"
    WRITERS[kind](path)
    with pytest.raises(penlight.FileError, match=f"{kind}.*torch.export.save"):
        penlight.Module.load(path)


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!DOCTYPE html><title>Not found</title>", "download the file again"),
        (gzip.compress(b"a model", mtime=0), "unpack it"),
    ],
    ids=["pointer", "page", "gzip"],
)
def test_a_bad_download_gets_its_own_remedy(content, remedy, tmp_path):
    (tmp_path / "model.pt2").write_bytes(content)
    with pytest.raises(penlight.FileError, match=remedy):
        penlight.Module.load(tmp_path / "model.pt2")
