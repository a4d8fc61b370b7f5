"""Flower's strategies and a ClientApp in one process, with no SuperLink between them."""

import os

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"

from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Error, Message, RecordDict
from flwr.supercore.task_identity import TaskIdentity

TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1


def context(node=0, **run_config):
    return Context(1, node, {}, RecordDict(), run_config)


def record(weights):
    return ArrayRecord({name: Array(value) for name, value in weights.items()})


def values(arrays):
    return {name: array.numpy() for name, array in arrays.items()}


def ask(app, arrays, config=None, kind="train", **run_config):
    content = RecordDict({"arrays": arrays, "config": ConfigRecord(config or {})})
    return app(Message(content, 0, kind), context(**run_config)).content


class Grid:
    """As a SuperNode does, it turns an app's exception into a reply."""

    def __init__(self, app, nodes):
        self.app = app
        self.nodes = nodes
        self.errors = []

    def get_node_ids(self):
        return list(range(self.nodes))

    def send_and_receive(self, messages, timeout=None):
        return [self.reply_to(message) for message in messages]

    def reply_to(self, message):
        try:
            return self.app(message, context(message.metadata.dst_node_id))
        except Exception as error:
            self.errors.append(error)
            return Message(Error(0, str(error)), reply_to=message)
