"""One training step of models of everyday size, on a batch that is already on the device, at bf16
on a GPU (the LSTM at tf32). The same models for Tenon are the recipes in `everyday/`.
Only the Opacus peers are private, also for `dp-wrn`."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch
from common import arguments, measure, report
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset
from torchvision import models

STEPS = 10


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(20000, 256), nn.Linear(512, 10)
        self.lstm = nn.LSTM(256, 512, 2, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(self.embed(x))[0][:, -1])


class WideBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        first = [
            nn.GroupNorm(16, inputs),
            nn.ReLU(),
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
        ]
        second = [
            nn.GroupNorm(16, outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        ]
        self.layers = nn.Sequential(*first, *second)
        self.shortcut = (
            nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            if inputs != outputs
            else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x) + self.shortcut(x)


def wide_resnet() -> nn.Module:
    stages = [(16, 64, 1), (64, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2), (256, 256, 1)]
    head = [
        nn.GroupNorm(16, 256),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(256, 10),
    ]
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, 1, 1, bias=False), *(WideBlock(*s) for s in stages), *head
    )


def wide_mlp() -> nn.Module:
    hidden = [part for _ in range(4) for part in (nn.Linear(2048, 2048), nn.GELU())]
    return nn.Sequential(*hidden, nn.Linear(2048, 10))


def twice(inputs: int, channels: int) -> nn.Module:
    def once(given: int) -> list[nn.Module]:
        convolution = nn.Conv2d(given, channels, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(channels), nn.ReLU()]

    return nn.Sequential(*once(inputs), *once(channels))


class Level(nn.Module):
    def __init__(self, inputs: int, channels: int, below: int) -> None:
        super().__init__()
        wider = 2 * channels
        inner = Level(channels, wider, below - 1) if below else twice(channels, wider)
        self.down, self.up = twice(inputs, channels), twice(wider, channels)
        self.inner = nn.Sequential(
            nn.MaxPool2d(2), inner, nn.ConvTranspose2d(wider, channels, 2, 2)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return self.up(torch.cat([x, self.inner(x)], 1))


def u_net() -> nn.Module:
    return nn.Sequential(
        Level(3, 32, 2), nn.Conv2d(32, 10, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )


class Net(NamedTuple):
    build: Callable[[], nn.Module]
    batch: tuple[int, ...]


NETS = {
    "resnet18": Net(lambda: models.resnet18(num_classes=10), (128, 3, 224, 224)),
    "resnet50": Net(lambda: models.resnet50(num_classes=10), (128, 3, 224, 224)),
    "mobilenet-v3-small": Net(
        lambda: models.mobilenet_v3_small(num_classes=10), (128, 3, 224, 224)
    ),
    "efficientnet-b0": Net(lambda: models.efficientnet_b0(num_classes=10), (128, 3, 224, 224)),
    "densenet121": Net(lambda: models.densenet121(num_classes=10), (64, 3, 224, 224)),
    "u-net": Net(u_net, (32, 3, 128, 128)),
    "wide-mlp": Net(wide_mlp, (1024, 2048)),
    "lstm": Net(Lstm, (64, 128)),
    "dp-wrn": Net(wide_resnet, (1024, 3, 32, 32)),
}
PEERS = ["torch-graph", "torch-compile", "opacus-hooks", "opacus-ghost"]


def replayed(step: Callable[[], None]) -> Callable[[], object]:
    """The whole step as one CUDA graph."""
    torch.cuda.synchronize()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return lambda keep_alive=step: graph.replay()


def step_for(name: str, peer: str, device: str) -> Callable[[], object]:
    net = NETS[name]
    model, loss = net.build().to(device), nn.CrossEntropyLoss()
    x = (torch.randint(20000, net.batch) if name == "lstm" else torch.randn(net.batch)).to(device)
    y = torch.randint(10, net.batch[:1], device=device)
    if x.dim() == 4 and not peer.startswith("opacus"):
        model, x = (
            model.to(memory_format=torch.channels_last),
            x.to(memory_format=torch.channels_last),
        )
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, fused=True)
    if peer.startswith("opacus"):
        from opacus import PrivacyEngine

        made = PrivacyEngine().make_private(
            module=model,
            optimizer=optimizer,
            criterion=loss,
            data_loader=DataLoader(TensorDataset(torch.zeros(100 * len(x))), len(x)),
            noise_multiplier=1,
            max_grad_norm=1,
            grad_sample_mode=peer.removeprefix("opacus-"),
        )
        model, optimizer = made[:2]
        loss = made[2] if peer == "opacus-ghost" else loss
    elif peer == "torch-compile":
        torch.compiler.reset()
        model.compile(dynamic=False)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(
            device, torch.bfloat16, x.is_cuda and name != "lstm", cache_enabled=False
        ):
            value = loss(model(x), y)
        value.backward()
        optimizer.step()

    return replayed(step) if x.is_cuda and not peer.startswith("opacus") else step


def main() -> None:
    args = arguments(list(NETS), PEERS)
    warnings.simplefilter("ignore")
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    on_gpu = args.device == "cuda"
    steps = STEPS if on_gpu else 1
    for name in args.workload:
        for peer in args.peer:
            if peer.startswith("opacus") and not name.startswith("dp-"):
                continue
            try:
                step = step_for(name, peer, args.device)

                def work(step: Callable[[], object] = step) -> None:
                    for _ in range(steps):
                        step()
                    if on_gpu:
                        torch.cuda.synchronize()

                result: dict[str, object] = {
                    "step_ms": measure(work, args.repeats)["steady_s"] / steps * 1e3
                }
            except (RuntimeError, AssertionError, NotImplementedError) as error:
                result = {"unsupported": str(error)[:120]}
            report(workload=name, peer=peer, device=args.device, **result)


if __name__ == "__main__":
    main()
