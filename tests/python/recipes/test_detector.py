"""examples/ssdlite.py, beside the `forward` of torchvision's own SSDLite."""

import copy

import numpy as np
import penlight
import pytest
import torch
from models.agreement import TOLERANCE, worst_error
from ssdlite import BACKGROUND, SIZE, Detector, untrained_network

RATE = 1e-3
MOST_DETECTIONS = 40
# The first image has a box too small to overlap any anchor by half, two boxes with one best anchor,
# and padding. The second has nothing.
BOXES = torch.tensor(
    [
        [[31, 43, 187, 226], [201, 9, 214, 27], [90, 150, 301, 283], [92, 151, 300, 285], [0] * 4],
        [[0] * 4] * 5,
    ]
).float()
LABELS = torch.tensor([[1, 2, 2, 1, BACKGROUND], [BACKGROUND] * 5])


def torchvisions_step(ssd, images):
    """The loss, a copy of the network after a step of SGD, and its gradients."""
    ssd = copy.deepcopy(ssd)
    rows = zip(BOXES, LABELS, LABELS != BACKGROUND, strict=True)
    targets = [{"boxes": boxes[real], "labels": labels[real]} for boxes, labels, real in rows]
    loss = sum(ssd(list(images), targets).values())
    loss.backward()
    torch.optim.SGD(ssd.parameters(), lr=RATE).step()
    return loss.item(), ssd, {name: x.grad for name, x in ssd.named_parameters("ssd")}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    torch.manual_seed(0)
    ssd = untrained_network(3, score_thresh=0.72, detections_per_img=MOST_DETECTIONS)
    images, path = torch.rand(2, 3, SIZE, SIZE), tmp_path_factory.mktemp("ssdlite") / "model.pt2"
    example = images, BOXES.flip(0), LABELS.flip(0)
    penlight.export(Detector(ssd), example, path, {}, methods={"detect": images[0]}, check=False)
    return ssd, images, path


def test_a_step_is_torchvisions(exported):
    ssd, images, path = exported
    loss, stepped, gradients = torchvisions_step(ssd, images)
    module = penlight.TrainingModule.load(path)

    [found_loss] = module.forward_backward(images, BOXES, LABELS)
    found = {name: x.numpy().copy() for name, x in module.named_gradients().items()}
    penlight.SGD(module.named_parameters(), lr=RATE).step()

    assert found_loss == pytest.approx(loss, rel=1e-5)
    head = {name: x for name, x in gradients.items() if name.startswith("ssd.head")}
    assert worst_error(found, head)[0] < TOLERANCE
    for part in (stepped.head.named_parameters("ssd.head"), stepped.named_buffers("ssd")):
        assert worst_error(module.state_dict(), {k: x.detach() for k, x in part})[0] < TOLERANCE
    # Deep in the backbone, rounding tips ReLUs over. The bound is that of `models.agreement`.
    shaken = (images * (1 + 1e-6 * torch.randn_like(images)) for _ in range(8))
    moves = (worst_error(torchvisions_step(ssd, x)[2], gradients)[0] for x in shaken)
    error = worst_error(found, gradients)[0]
    assert any(error < max(TOLERANCE, 2 * move) for move in moves)


def test_detections_are_torchvisions_before_and_after_a_step(exported):
    ssd, images, path = exported
    module, twin, counts = penlight.TrainingModule.load(path), copy.deepcopy(ssd).eval(), set()
    for _ in range(2):
        state = module.state_dict().items()
        twin.load_state_dict({name.removeprefix("ssd."): torch.tensor(x) for name, x in state})
        for image in (images[0], images[1] * 0.9, images[1] * 0 + 0.5):
            boxes, scores, labels = module.execute("detect", image)
            with torch.no_grad():
                [expected] = twin([image])
            np.testing.assert_array_equal(labels, expected["labels"], strict=True)
            np.testing.assert_allclose(scores, expected["scores"], atol=1e-5)
            np.testing.assert_allclose(boxes, expected["boxes"], atol=1e-5 * SIZE)
            counts.add(len(labels))
        module.step(penlight.SGD(module.named_parameters(), lr=RATE), images, BOXES, LABELS)
    assert counts > {0, MOST_DETECTIONS}
