"""The ClientApp: Flower's messages in, and replies out."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from flwr.app import Context, Message, MessageType, MetricRecord, RecordDict
from flwr.client import Client
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import Mod

from penlight._errors import ArgumentError, Path, as_path, wrong
from penlight._training import TrainingModule
from penlight.federated._arrays import Weights, from_record, to_record
from penlight.federated._device import Batches, Device, MakeOptimizer, Metrics, Report, sgd
from penlight.federated._legacy import LegacyClient, is_legacy
from penlight.federated._privacy import as_privacy


def client_app(
    model: Path | Callable[[Context], Path],
    train_batches: Batches,
    evaluate_batches: Batches | None = None,
    *,
    optimizer: MakeOptimizer | None = None,
    metrics: Metrics | None = None,
    clip_and_add_noise: tuple[float, float] | None = None,
    train_mods: Iterable[Mod] = (),
    **load_options: Any,
) -> ClientApp:
    """A Flower ClientApp that trains and evaluates a model on the device's data.

    Args:
        model: the path of a .pt2 or .pte on the device, or a function from the context to it.
        train_batches: from the context to one epoch's batches, each a tuple of the model's inputs.
        evaluate_batches: the same for evaluation. Without it, the device refuses to evaluate.
        optimizer: from the parameters and the round's config to the round's optimiser. By default
            it is SGD with the config's "lr", "momentum" and "weight-decay".
        metrics: from an evaluated batch's outputs, and the batch, to that batch's means by name.
        clip_and_add_noise: (max_norm, noise_multiplier). Scales each update down to an L2 norm of
            max_norm, then adds Gaussian noise with a deviation of noise_multiplier * max_norm to
            every element, from a secure random source. It keeps no account over several rounds.
        train_mods: Flower's mods, such as `fixedclipping_mod`, to put around training.
        load_options: those of `TrainingModule.load`, such as `loss` and `trainable`.
    """
    if not callable(model):
        as_path("model", model)
    if not callable(train_batches):
        raise wrong("train_batches", "a function", train_batches)
    optional = {"evaluate_batches": evaluate_batches, "optimizer": optimizer, "metrics": metrics}
    for name, function in optional.items():
        if function is not None and not callable(function):
            raise wrong(name, "a function", function)
    try:
        inspect.signature(TrainingModule.load).bind(model, **load_options)
    except TypeError as error:
        raise ArgumentError(f"client_app {error}") from None
    privacy = None if clip_and_add_noise is None else as_privacy(clip_and_add_noise)
    device = Device(
        model, load_options, train_batches, evaluate_batches, optimizer or sgd, metrics, privacy
    )
    return _App(device, list(train_mods))


class _App(ClientApp):
    """A plain ClientApp serves either the Message API or the older strategies; this serves both."""

    def __init__(self, device: Device, train_mods: list[Mod]) -> None:
        super().__init__()

        def make_client(context: Context) -> Client:
            return LegacyClient(device, context).to_client()

        self._device = device
        self._legacy_training = ClientApp(make_client, train_mods)
        self._legacy = ClientApp(make_client)
        self.train(mods=train_mods)(self._train)
        self.evaluate()(self._evaluate)

    def __call__(self, message: Message, context: Context) -> Message:
        if not is_legacy(message):
            return super().__call__(message, context)
        if message.metadata.message_type == MessageType.TRAIN:
            return self._legacy_training(message, context)
        return self._legacy(message, context)

    def _train(self, message: Message, context: Context) -> Message:
        key, received = _arrays_of(message)
        records = message.content.config_records.values()
        config = {name: value for record in records for name, value in record.items()}
        with self._device.load(context) as module:
            weights, report = self._device.train(module, received, config, context)
        content = RecordDict({key: to_record(weights), "metrics": _metric_record(report)})
        return Message(content, reply_to=message)

    def _evaluate(self, message: Message, context: Context) -> Message:
        _, received = _arrays_of(message)
        with self._device.load(context) as module:
            report = self._device.evaluate(module, received, context)
        return Message(RecordDict({"metrics": _metric_record(report)}), reply_to=message)


def _arrays_of(message: Message) -> tuple[str, Weights]:
    records = message.content.array_records
    if len(records) != 1:
        raise ArgumentError(f"expected a message with one ArrayRecord, but it has {len(records)}")
    ((key, record),) = records.items()
    return key, from_record(record)


def _metric_record(report: Report) -> MetricRecord:
    return MetricRecord({**report.means, "num-examples": report.examples})
