"""What FLARE copies into the job."""

import json
from pathlib import Path

import torch
from nvflare.app_common.app_constant import AppConstants
from nvflare.app_common.app_event_type import AppEventType
from nvflare.edge.models.model import DeviceModel
from nvflare.widgets.widget import Widget
from torch import nn


class XorNet(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.hidden = nn.Linear(2, 16)
        self.output = nn.Linear(16, 2)

    def forward(self, x):
        return self.output(torch.relu(self.hidden(x)))


class XorModel(DeviceModel):
    """With its loss. FLARE makes it anew at the site, with no arguments."""

    def __init__(self):
        super().__init__(XorNet())


class WeightSaver(Widget):
    """An edge job does not save its global model by itself."""

    def __init__(self, path):
        super().__init__()
        self.path = path

    def handle_event(self, event_type, fl_ctx):
        if event_type == AppEventType.GLOBAL_WEIGHTS_UPDATED:
            weights = fl_ctx.get_prop(AppConstants.GLOBAL_MODEL)["weights"]
            Path(self.path).write_text(json.dumps(weights))
