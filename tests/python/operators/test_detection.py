"""torchvision's operators for detectors."""

import numpy as np
import penlight
import torch
from comparison import assert_matches_torch, rows
from torch import nn
from torchvision import ops

torch.manual_seed(0)  # for the layers' first weights

# Within the image, across each border, wholly outside, of no size, and far larger than it.
REGIONS = torch.tensor(
    [
        [0, 1.3, 2.1, 9.4, 11.9],
        [1, -4.2, -3.3, 5.1, 4.7],
        [1, 12.2, 9.1, 30.3, 27.6],
        [0, 50.0, 50.0, 60.0, 70.0],
        [0, 3.1, 3.1, 3.1, 3.1],
        [1, -90.3, -70.1, 130.7, 99.2],
    ]
)


@rows(
    {
        "adaptive": (lambda x, r: ops.roi_align(x, r, (3, 2)), (2, 19, 14, 16), REGIONS),
        "aligned": (lambda x, r: ops.roi_align(x, r, 2, 0.5, aligned=True), (2, 3, 7, 8), REGIONS),
        "two samples": (lambda x, r: ops.roi_align(x, r, 4, 1, 2), (2, 40, 14, 16), REGIONS),
        "deformable": (ops.DeformConv2d(4, 6, 3, padding=1), (2, 4, 5, 6), (2, 18, 5, 6)),
        "deformable, in groups, with a mask": (
            ops.DeformConv2d(4, 6, (2, 3), (2, 1), (1, 0), (1, 2), groups=2, bias=False),
            (2, 4, 5, 7),
            (2, 24, 3, 3),
            (2, 12, 3, 3),
        ),
    }
)
def test_values_and_gradients_match_pytorch(row):
    assert_matches_torch(*row)


class SecondStage(nn.Conv2d):
    def forward(self, image, boxes, scores, labels):
        likely = scores > 0.3
        kept = ops.batched_nms(boxes[likely], scores[likely], labels[likely], 0.3)[:20]
        features = ops.roi_align(image, [boxes[likely][kept]], 3, 0.1)
        return kept, super().forward(features).flatten(1)


def test_boxes_go_from_nms_to_a_head_however_many_are_kept(tmp_path):
    def scene(spread, confidence):
        corners = torch.rand(60, 2) * spread
        boxes = torch.cat([corners, corners + 10 + torch.rand(60, 2)], 1)
        return torch.randn(1, 2, 12, 12), boxes, torch.rand(60) * confidence, torch.arange(60) % 2

    model = SecondStage(2, 3, 2)
    penlight.export(model, scene(30, 1), tmp_path / "model.pt2", dynamic_shapes={})
    module, counts = penlight.Module.load(tmp_path / "model.pt2"), set()
    for inputs in (scene(100, 1), scene(15, 1), scene(0.1, 1), scene(30, 0.31), scene(30, 0.2)):
        (kept, features), expected = module.forward(*inputs), model(*inputs)
        np.testing.assert_array_equal(kept, expected[0])
        np.testing.assert_allclose(features, expected[1].detach(), atol=1e-5, strict=True)
        counts.add(len(kept))
    assert counts >= {0, 2, 20}
