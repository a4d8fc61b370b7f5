"""Saves the untrained model that the C and C++ examples train: export_xor.py xor.pt2"""

import sys

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))
any_batch = ({0: torch.export.Dim("batch")},)
program = torch.export.export(model, (torch.zeros(4, 2),), dynamic_shapes=any_batch)
torch.export.save(program, sys.argv[1])
