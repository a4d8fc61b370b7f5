"""DP-SGD without noise, one example at a time in PyTorch."""

import copy

import numpy as np
import penlight
import torch

BATCH = torch.export.Dim("batch", max=1000)


class WithLoss(torch.nn.Module):
    """`loss(model, *inputs)`, as a model."""

    def __init__(self, model, loss):
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, *inputs):
        return self.loss(self.model, *inputs)


def load(model, inputs, folder, *, dynamic=True, batch=BATCH, **options):
    shapes = torch.export.ShapesCollection()
    for x in inputs if dynamic else ():
        shapes[x] = {0: batch}
    program = torch.export.export(copy.deepcopy(model), tuple(inputs), dynamic_shapes=shapes)
    torch.export.save(program, folder / "model.pt2")
    return penlight.TrainingModule.load(folder / "model.pt2", **options)


def private_sgd(module, noise=0.0, max_norm=1.0, batch_size=8, dataset_size=100, lr=1.0):
    optimizer = penlight.SGD(module.named_parameters(), lr=lr)
    optimizer.make_private(noise, max_norm, batch_size, dataset_size)
    return optimizer


def gradients_by_example(model, inputs):
    """Each example's loss, and its gradients by name."""
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    for i in range(len(inputs[0])):
        loss = model(*(x[i : i + 1] for x in inputs))
        gradients = torch.autograd.grad(loss, trained.values(), materialize_grads=True)
        yield loss.item(), dict(zip(trained, gradients, strict=True))


def norm_of(gradients):
    return torch.cat([g.flatten() for g in gradients.values()]).double().norm().item()


def assert_clips_each_example(model, inputs, module, tolerance=1e-4):
    """Gives the loss that the step reports, and the examples' own."""
    losses, examples = zip(*gradients_by_example(model, inputs), strict=True)
    # Some examples are clipped and some are not.
    max_norm = float(np.median([norm_of(gradients) for gradients in examples]))
    # The update outweighs the weights, so that their rounding does not hide it.
    lr, batch_size = 1e4 / max_norm, 16
    before = module.state_dict()
    loss, *_ = module.step(private_sgd(module, 0, max_norm, batch_size, lr=lr), *inputs)
    factors = [min(1, max_norm / (norm_of(gradients) + 1e-6)) for gradients in examples]
    for name in examples[0]:
        total = sum(factor * g[name] for factor, g in zip(factors, examples, strict=True)).numpy()
        found = (before[name] - module.state_dict()[name]) * batch_size / lr
        # The floor is for gradients that are zero but for rounding, such as a key's bias has.
        allowed = tolerance * max(np.linalg.norm(total), 0.01 * max_norm)
        assert np.linalg.norm(found - total) <= allowed, name
    return loss, losses
