"""Exports one small PyTorch model by every route, into the current folder."""

import numpy as np
import torch
from iree.turbine import aot
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(32, 32, bias=False)

    def forward(self, x):
        return torch.tanh(self.fc(x))


class Net(nn.Module):
    """The blocks share a kernel, and the last two a weight."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8))
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.blocks[2].fc.weight = self.blocks[1].fc.weight

    def forward(self, x):
        x = self.stem(x).flatten(1)
        for block in self.blocks:
            x = block(x)
        return x


torch.manual_seed(0)
net, inputs = Net().eval(), (torch.randn(2, 3, 4, 4),)
np.save("input.npy", inputs[0].numpy())
np.save("output.npy", net(*inputs).detach().numpy())
torch.save(net.state_dict(), "checkpoint.pt")
torch.jit.trace(net, inputs).save("script.pt")
torch.export.save(torch.export.export(net, inputs), "net.pt2")
torch.onnx.export(net, inputs, "net.onnx", dynamo=True)
aot.externalize_module_parameters(net)
aot.export(net, args=inputs).save_mlir("external.mlirbc")
