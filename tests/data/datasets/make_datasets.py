"""Writes this folder's files: one small data set of each kind, for the fuzzers to start from."""

from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent

if __name__ == "__main__":
    pixels = np.random.default_rng(0).integers(0, 256, (9, 10, 3), dtype=np.uint8)
    (HERE / "plain.csv").write_text("a,b,label\n0.5,-1e3,0\n2,1.25,1\n")
    spreadsheet = 'Pets;;\r\n\r\nWidth;"Height; cm";Label\r\n1.234,5;"2,5";cat\r\n-3;0,25;"Dög"\r\n'
    (HERE / "spreadsheet.csv").write_bytes(spreadsheet.encode("utf-8-sig"))
    np.save(HERE / "fortran.npy", np.asfortranarray(pixels[:2, :3].astype(">f2")))
    np.savez_compressed(HERE / "compressed.npz", x=pixels[0] / 2, y=np.arange(10, dtype=np.int32))
    header = bytes([0, 0, 8, 3]) + np.array(pixels.shape, ">u4").tobytes()
    (HERE / "images.idx").write_bytes(header + pixels.tobytes())
    for kind in ("png", "jpg", "bmp", "gif", "ppm"):
        Image.fromarray(pixels).save(HERE / f"image.{kind}")
