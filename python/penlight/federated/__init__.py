"""Federated learning on Flower's servers, with Penlight as the trainer on each device."""

try:
    from penlight.federated._app import client_app
    from penlight.federated._arrays import get_arrays, set_arrays
except ModuleNotFoundError as error:
    if error.name != "flwr":
        raise
    raise ModuleNotFoundError(
        "penlight.federated needs Flower: pip install 'penlight[federated]'", name="flwr"
    ) from None

__all__ = ["client_app", "get_arrays", "set_arrays"]
