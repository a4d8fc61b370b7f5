"""What a device does in a round, whichever kind of strategy asks."""

import math
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from flwr.app import Context

from penlight._arrays import Array, LiveTensor
from penlight._errors import ArgumentError, NotFiniteError, Path, as_integer, as_real, wrong
from penlight._optimizers import SGD, Optimizer
from penlight._training import TrainingModule
from penlight.federated._arrays import Weights, for_sending, read_weights, write_weights
from penlight.federated._privacy import Privacy, clip_and_add_noise

Config = Mapping[str, Any]
Batch = Sequence[Any]
Batches = Callable[[Context], Iterable[Batch]]
MakeOptimizer = Callable[[dict[str, LiveTensor], Config], Optimizer]
Metrics = Callable[[list[Array], Batch], Mapping[str, Any]]


class Report(NamedTuple):
    examples: int
    means: dict[str, float]


def sgd(parameters: dict[str, LiveTensor], config: Config) -> Optimizer:
    return SGD(
        parameters,
        lr=config.get("lr", 0.01),
        momentum=config.get("momentum", 0),
        weight_decay=config.get("weight-decay", 0),
    )


@dataclass(frozen=True)
class Device:
    model: Path | Callable[[Context], Path]
    load_options: Mapping[str, Any]
    train_batches: Batches
    evaluate_batches: Batches | None
    optimizer: MakeOptimizer
    metrics: Metrics | None
    privacy: Privacy | None

    def load(self, context: Context) -> TrainingModule:
        path = self.model(context) if callable(self.model) else self.model
        # Each message gets a new module; one seed would repeat its dropout in every round.
        return TrainingModule.load(path, **{"seed": secrets.randbits(64), **self.load_options})

    def train(
        self, module: TrainingModule, received: Weights, config: Config, context: Context
    ) -> tuple[Weights, Report]:
        """Gives the new weights in the order received: some strategies pair them by position."""
        config = {**context.run_config, **config}
        epochs = as_integer("local-epochs", config.get("local-epochs", 1), least=1)
        mu = as_real("proximal-mu", config.get("proximal-mu", config.get("proximal_mu", 0)))
        if not 0 <= mu < math.inf:
            raise wrong("proximal-mu", "finite and at least 0", mu)
        before = write_weights(module, received)
        optimizer = self.optimizer(module.named_parameters(), config)

        def step(batch: Batch) -> dict[str, float]:
            if mu:
                return {"train_loss": _proximal_step(module, optimizer, batch, before, mu)}
            return {"train_loss": module.step(optimizer, *batch)[0].item()}

        for _ in range(epochs):
            report = _average(step, self.train_batches(context))
        after = read_weights(module)
        if self.privacy is not None:
            # The loss and the number of examples would tell of the data too, and without noise.
            after, report = clip_and_add_noise(before, after, self.privacy), Report(1, {})
        return for_sending({name: after[name] for name in received}), report

    def evaluate(self, module: TrainingModule, received: Weights, context: Context) -> Report:
        if self.evaluate_batches is None:
            raise ArgumentError("this app has no evaluate_batches; set fraction_evaluate to 0")
        write_weights(module, received)

        def measure(batch: Batch) -> dict[str, float]:
            outputs = module.forward(*batch)
            if len(batch) != len(module.inputs()):
                raise ArgumentError("a batch to evaluate needs its target, for the loss")
            others = self.metrics(outputs, batch) if self.metrics else {}
            return {"eval_loss": outputs[0].item()} | {key: float(others[key]) for key in others}

        return _average(measure, self.evaluate_batches(context))


def _proximal_step(
    module: TrainingModule, optimizer: Optimizer, batch: Batch, anchors: Weights, mu: float
) -> float:
    """FedProx adds mu / 2 * |w - anchor|^2 to the loss, so mu * (w - anchor) to the gradient."""
    loss: float = module.forward_backward(*batch)[0].item()
    kept = module.named_gradients()
    trained = (weight for group in optimizer.param_groups for weight in group["params"])
    optimizer.step(
        {
            weight.name: kept[weight.name].numpy() + mu * (weight.numpy() - anchors[weight.name])
            for weight in trained
            if weight.name in kept
        }
    )
    return loss


def _average(measure: Callable[[Batch], dict[str, float]], batches: Iterable[Batch]) -> Report:
    """Fails where there is no data: a strategy then leaves the device out, and goes on."""
    examples = 0
    sums: defaultdict[str, float] = defaultdict(float)
    for batch, size in _with_sizes(batches):
        examples += size
        for key, value in measure(batch).items():
            sums[key] += size * value
    if not examples:
        raise ArgumentError("this device has no batches")
    for key, total in sums.items():
        if not math.isfinite(total):
            raise NotFiniteError(f"{key} is {total}")
    return Report(examples, {key: total / examples for key, total in sums.items()})


def _with_sizes(batches: Iterable[Batch]) -> Iterator[tuple[Batch, int]]:
    """The size is the first axis of the first input that has one. Empty batches are left out."""
    for batch in batches:
        if not isinstance(batch, tuple | list):
            # The value itself stays out of the message, which Flower sends to the server.
            kind = type(batch).__name__
            raise ArgumentError(f"a batch must be a tuple of the model's inputs, not {kind}")
        shapes = (list(getattr(value, "shape", ())) for value in batch)
        if size := next((int(shape[0]) for shape in shapes if shape), 1):
            yield batch, size
