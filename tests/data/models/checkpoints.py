"""Saves one PyTorch model in each way that people do, into the current folder."""

import copy

import numpy as np
import torch
from iree.turbine import aot
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(8, 128, 3, stride=2)
        self.norm = nn.BatchNorm2d(128)
        self.head = nn.Linear(512, 64)

    def forward(self, x):
        return self.head(self.norm(self.conv(x)).flatten(1))


class Narrow(Net):
    def forward(self, x):
        return super().forward(x.to(torch.bfloat16)).float()


class Differences(nn.Module):
    """Operators that IREE cannot compile as they are."""

    def forward(self, x):
        return (x.new_ones((), dtype=torch.bool) & (torch.diff(x) > 0)).float()


torch.manual_seed(0)
net, inputs = Net().eval(), (torch.randn(1, 8, 5, 5),)
for tensor in (net.norm.weight.data, net.norm.bias.data, net.norm.running_mean):
    tensor.normal_()
net.norm.running_var.uniform_(0.5, 2)
state = net.state_dict()
np.savez("bn_expected.npz", **{name: tensor.numpy() for name, tensor in state.items()})

torch.save(state, "bn_plain.pt")
torch.save(state, "bn_old.pth", _use_new_zipfile_serialization=False)
torch.save(state, "bn_protocol4.pt", pickle_protocol=4)
torch.save({"epoch": 3, "state_dict": state}, "bn_training.ckpt")
torch.save(net, "bn_whole.pt")
torch.save(copy.deepcopy(net).to(memory_format=torch.channels_last).state_dict(), "bn_last.pt")
torch.jit.trace(net, inputs).save("bn_script.pt")
torch.save({"a": (tied := state["head.weight"]), "b": tied, "rows": tied[3:9]}, "bn_views.pt")

torch.export.save(torch.export.export(net, inputs), "bn.pt2")
torch.onnx.export(net, inputs, "bn.onnx", dynamo=True, external_data=False)
aot.export(net, args=inputs).save_mlir("bn.mlirbc")
narrow = Narrow().eval()
narrow.load_state_dict(state)
torch.export.save(torch.export.export(narrow.to(torch.bfloat16), inputs), "bn_bf16.pt2")
torch.export.save(torch.export.export(Differences(), inputs), "diff.pt2")
