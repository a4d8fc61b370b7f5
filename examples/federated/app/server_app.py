"""The server: Flower's own FedAvg."""

import time

import penlight
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from penlight.federated import get_arrays, set_arrays

app = ServerApp()


@app.main()
def main(grid: Grid, context: Context) -> None:
    config = context.run_config
    module = penlight.TrainingModule.load(str(config["model"]), loss="cross_entropy")
    # All devices start together; after that, FedAvg goes on with any two.
    while len(list(grid.get_node_ids())) < int(config["nodes"]):
        time.sleep(0.5)
    result = FedAvg(fraction_evaluate=0).start(grid, get_arrays(module), int(config["rounds"]))
    # Flower starts a process on each device for every message, so they evaluate only at the end.
    FedAvg(fraction_train=0).start(grid, result.arrays, num_rounds=1)
    set_arrays(module, result.arrays)
    module.save_weights(str(config["out"]))
