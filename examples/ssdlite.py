"""Exports torchvision's SSDLite with its loss and its detections, for training on the device.

torchvision's own `forward` takes lists, and branches on the boxes' values. `Detector` computes the
same from tensors, over the same network.
"""

import argparse
import copy
from pathlib import Path
from typing import Any

import penlight
import torch
from torch import nn
from torchvision import ops
from torchvision.models.detection import ssdlite320_mobilenet_v3_large
from torchvision.models.detection.image_list import ImageList

SIZE = 320
BACKGROUND = 0
Tensor = torch.Tensor


class Detector(nn.Module):
    """Takes images [batch, 3, 320, 320] from 0 to 1. A box is (left, top, right, bottom) in pixels.

    Each image has `boxes` [batch, most, 4] and `labels` [batch, most]. A row whose label is
    `BACKGROUND` is padding.
    """

    anchors: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, ssd: Any) -> None:
        super().__init__()
        self.ssd = ssd
        blank = torch.zeros(1, 3, SIZE, SIZE)
        features = list(copy.deepcopy(ssd.backbone).eval()(blank).values())
        constants = {
            "anchors": ssd.anchor_generator(ImageList(blank, [(SIZE, SIZE)]), features)[0],
            "mean": torch.tensor(ssd.transform.image_mean).view(3, 1, 1),
            "deviation": torch.tensor(ssd.transform.image_std).view(3, 1, 1),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For each anchor: its box's offsets [batch, anchors, 4], and its classes' logits."""
        features = self.ssd.backbone((images - self.mean) / self.deviation)
        outputs = self.ssd.head(list(features.values()))
        return outputs["bbox_regression"], outputs["cls_logits"]

    def match(self, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For each anchor: the box that it should find, and that box's label or `BACKGROUND`."""
        is_real = (labels != BACKGROUND)[..., None]
        overlaps = ops.box_iou(boxes, self.anchors).where(is_real, -1)  # [batch, most, anchors]
        overlap, nearest = overlaps.max(1)
        # Each box also claims its best anchor, however poor. Of two claims, the later one holds.
        claims = is_real & (overlaps.argmax(2, keepdim=True) == torch.arange(len(self.anchors)))
        claimant = torch.where(claims, torch.arange(labels.shape[1])[:, None], -1).amax(1)
        rows = claimant.where(claimant >= 0, nearest)
        is_match = (claimant >= 0) | (overlap >= self.ssd.proposal_matcher.high_threshold)
        # An anchor with no box gets itself, since padding has no finite offsets.
        targets = boxes.gather(1, rows[..., None].expand(-1, -1, 4))
        targets = targets.where(is_match[..., None], self.anchors)
        return targets, labels.gather(1, rows).where(is_match, BACKGROUND)

    def forward(self, images: Tensor, boxes: Tensor, labels: Tensor) -> Tensor:
        """The loss: of the matched anchors' boxes and classes, and of the hardest other anchors."""
        offsets, logits = self.predict(images)
        targets, classes = self.match(boxes, labels)
        is_match = classes != BACKGROUND

        anchors = self.anchors.repeat(images.shape[0], 1)
        wanted = self.ssd.box_coder.encode_single(targets.flatten(0, 1), anchors).view(
            offsets.shape
        )
        box_losses = nn.functional.smooth_l1_loss(offsets, wanted, reduction="none")

        class_losses = nn.functional.cross_entropy(logits.mT, classes, reduction="none")
        hardness = class_losses.detach().masked_fill(is_match, -torch.inf)
        ranks = hardness.argsort(1, descending=True).argsort(1)
        is_hard = ranks < self.ssd.neg_to_pos_ratio * is_match.sum(1, keepdim=True)

        losses = box_losses.sum(2) * is_match + class_losses * (is_match | is_hard)
        total: Tensor = losses.sum() / is_match.sum().clamp(min=1)
        return total

    def detect(self, image: Tensor) -> dict[str, Tensor]:
        """The objects in one image [3, 320, 320], the likeliest first."""
        offsets, logits = self.predict(image[None])
        boxes = self.ssd.box_coder.decode_single(offsets[0], self.anchors).clamp(0, SIZE)
        # [classes, candidates], without the background.
        scores, anchors = logits[0].softmax(1).T[1:].topk(self.ssd.topk_candidates)
        labels = torch.arange(1, logits.shape[2])[:, None].expand_as(anchors)
        is_likely = scores > self.ssd.score_thresh
        boxes, scores, labels = boxes[anchors[is_likely]], scores[is_likely], labels[is_likely]
        kept = ops.batched_nms(boxes, scores, labels, self.ssd.nms_thresh)
        kept = kept[: self.ssd.detections_per_img]
        return {"boxes": boxes[kept], "scores": scores[kept], "labels": labels[kept]}


def untrained_network(classes: int, **options: float) -> Any:
    """With statistics from noise. Under a new BatchNorm's own, every anchor has the same score."""
    ssd = ssdlite320_mobilenet_v3_large(num_classes=classes, weights_backbone=None, **options)
    torch.optim.swa_utils.update_bn([torch.rand(4, 3, SIZE, SIZE)], ssd.backbone)
    return ssd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/ssdlite.pt2"))
    parser.add_argument("--classes", type=int, default=3, help="the background included")
    parser.add_argument("--boxes", type=int, default=8, help="the most that an image has")
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    images = torch.rand(2, 3, SIZE, SIZE)
    corners = torch.rand(2, options.boxes, 2) * SIZE / 2
    boxes = torch.cat([corners, corners + SIZE / 3], 2)
    labels = torch.randint(options.classes, (2, options.boxes))

    detector = Detector(untrained_network(options.classes))  # or yours, with its weights
    batch, image = (images, boxes, labels), images[0]
    shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    shapes[image] = {}
    for tensor in batch:
        shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
    penlight.export(detector, batch, options.out, shapes, methods={"detect": image})


if __name__ == "__main__":
    main()
