"""Serving the strategies of `flwr.server.strategy`, whose arrays have an order but no names."""

from flwr.app import Context, Message
from flwr.client import NumPyClient
from flwr.common import Scalar

from penlight._arrays import Array
from penlight._errors import ArgumentError
from penlight._training import TrainingModule
from penlight.federated._arrays import Weights, for_sending, read_weights
from penlight.federated._device import Device

Scalars = dict[str, Scalar]


def is_legacy(message: Message) -> bool:
    return message.metadata.message_type in ("get_parameters", "get_properties") or any(
        key in message.content for key in ("fitins.parameters", "evaluateins.parameters")
    )


class LegacyClient(NumPyClient):
    def __init__(self, device: Device, context: Context) -> None:
        self._device = device
        self._context = context

    def get_parameters(self, config: Scalars) -> list[Array]:
        with self._device.load(self._context) as module:
            return list(for_sending(read_weights(module)).values())

    def fit(self, parameters: list[Array], config: Scalars) -> tuple[list[Array], int, Scalars]:
        with self._device.load(self._context) as module:
            received = _named(module, parameters)
            weights, report = self._device.train(module, received, config, self._context)
        return list(weights.values()), report.examples, dict(report.means)

    def evaluate(self, parameters: list[Array], config: Scalars) -> tuple[float, int, Scalars]:
        with self._device.load(self._context) as module:
            report = self._device.evaluate(module, _named(module, parameters), self._context)
        return report.means["eval_loss"], report.examples, dict(report.means)


def _named(module: TrainingModule, arrays: list[Array]) -> Weights:
    names = list(read_weights(module))
    if len(arrays) != len(names):
        raise ArgumentError(
            f"the server sent {len(arrays)} arrays, but training changes {len(names)} weights; "
            "start from `get_arrays`"
        )
    return dict(zip(names, arrays, strict=True))
