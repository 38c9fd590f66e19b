"""The models of the studies, as jobs: functions, and their inputs.

Weights are random and 16-bit, and images are channels-last. A training job is a
forward pass, a backward pass and a step of SGD.
"""

import copy
import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from streamlab_values import map_leaves
from torch import nn

Compiler = Callable[[Any], Any]

TOKENS = 128
SMALL_CNNS = 8


@dataclass
class Job:
    """A function and its inputs, with what it takes to verify a variant of it."""

    # Returns the function, with its model passed through a compiler.
    function: Callable[[Compiler], Callable[..., Any]]
    inputs: tuple[Any, ...]
    other_inputs: tuple[Any, ...]  # They have the same shapes, and other values.
    reset: Callable[[], object] = lambda: None  # Undoes what calls have changed.
    effects: Callable[[], list[torch.Tensor]] = list  # Of a call, beyond its result.
    returns_compiled_result: bool = True  # If not, plain code computes it afterwards.
    is_users: bool = False

    def eager(self) -> Callable[..., Any]:
        return self.function(lambda fn: fn)


@dataclass
class Model:
    module: Any  # Maps `x` to a tensor, or to a list of them.
    x: torch.Tensor


def _images(batch: int, side: int, channels: int = 3) -> torch.Tensor:
    return torch.randn(batch, channels, side, side)


def _torchvision(name: str, side: int = 224, **options: Any) -> Callable[[int], Model]:
    def make(batch: int) -> Model:
        models = importlib.import_module("torchvision.models")
        return Model(models.get_model(name, **options), _images(batch, side))

    return make


def _timm(name: str, side: int) -> Callable[[int], Model]:
    def make(batch: int) -> Model:
        timm = importlib.import_module("timm")
        return Model(timm.create_model(name), _images(batch, side))

    return make


def _full_mask(batch: int, queries: int, keys: int) -> torch.Tensor:
    """With no mask, transformers makes one under capture that rules out the fused
    attention kernels, which would slow every graph."""
    return torch.zeros(batch, 1, queries, keys)


class Bert(nn.Module):  # type: ignore[misc]
    """BERT base, classifying a sequence."""

    def __init__(self, batch: int) -> None:
        super().__init__()
        self.register_buffer("mask", _full_mask(batch, TOKENS, TOKENS))
        library = importlib.import_module("transformers")
        self.bert = library.BertForSequenceClassification(library.BertConfig())

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.bert(tokens, attention_mask=self.mask).logits


class DecoderStep(nn.Module):  # type: ignore[misc]
    """The last of TOKENS tokens in an 8-layer Llama, after a fixed prompt."""

    def __init__(self, batch: int) -> None:
        super().__init__()
        self.library = importlib.import_module("transformers")
        config = self.library.LlamaConfig(
            hidden_size=512,
            intermediate_size=1408,
            num_hidden_layers=8,
            num_attention_heads=8,
        )
        self.llama = self.library.LlamaForCausalLM(config)
        self.register_buffer("prompt", torch.randn(8, 2, batch, 8, TOKENS - 1, 64))
        self.register_buffer("mask", _full_mask(batch, 1, TOKENS))
        self.register_buffer("position", torch.full((batch, 1), TOKENS - 1))

    def forward(self, token: torch.Tensor) -> torch.Tensor:
        cache = self.library.DynamicCache()
        for layer, (keys, values) in enumerate(self.prompt):
            cache.update(keys, values, layer)
        output = self.llama(
            token,
            attention_mask=self.mask,
            position_ids=self.position,
            past_key_values=cache,
        )
        return output.logits[:, 0]


class DilatedBranches(nn.Module):  # type: ignore[misc]
    """Q4's six convs of one input."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            nn.Conv2d(1, 1, 3, padding=2**i, dilation=2**i) for i in range(6)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([conv(x) for conv in self.convs])


class SmallCnns(nn.Module):  # type: ignore[misc]
    """Several of Q3's networks, with weights of their own."""

    def __init__(self) -> None:
        super().__init__()
        self.networks = nn.ModuleList(
            nn.Sequential(
                *(nn.Conv2d(3, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
                *(nn.Conv2d(6, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
                *(nn.Conv2d(16, 1, 3, padding=1), nn.MaxPool2d(2)),
                *(nn.Flatten(), nn.Linear(784, 10)),
            )
            for _ in range(SMALL_CNNS)
        )

    def forward(self, x: torch.Tensor) -> list[torch.Tensor]:
        return [network(x) for network in self.networks]


MODELS: dict[str, Callable[[int], Model]] = {
    "googlenet": _torchvision("googlenet", aux_logits=False, init_weights=False),
    "inception_v3": _torchvision(
        "inception_v3", 299, aux_logits=False, init_weights=False
    ),
    "nasnet": _timm("nasnetalarge", 331),
    "hrnet": _timm("hrnet_w18_small_v2", 224),
    "squeezenet": _torchvision("squeezenet1_0"),
    "resnet50": _torchvision("resnet50"),
    "mobilenet_v2": _torchvision("mobilenet_v2"),
    "bert": lambda batch: Model(Bert(batch), torch.randint(1, 30000, (batch, TOKENS))),
    "decoder": lambda batch: Model(
        DecoderStep(batch), torch.randint(30000, (batch, 1))
    ),
    "dilated": lambda batch: Model(DilatedBranches(), _images(batch, 200, channels=1)),
    "small_cnns": lambda batch: Model(SmallCnns(), _images(batch, 224)),
}


def _place(name: str, batch: int, device: torch.device, dtype: torch.dtype) -> Model:
    with device:
        model = MODELS[name](batch)
    if not model.x.is_floating_point():
        return Model(model.module.to(dtype), model.x)
    layout = {"dtype": dtype, "memory_format": torch.channels_last}
    return Model(model.module.to(**layout), model.x.to(**layout))


def fit_batch_norms(module: Any, call: Callable[[], object]) -> None:
    """Gives the batch norms of a module in eval mode the statistics of one call.

    Random weights would otherwise take the outputs to 0 or infinity, where any plan
    would pass its check.
    """
    kind = nn.modules.batchnorm._BatchNorm
    norms = [layer for layer in module.modules() if isinstance(layer, kind)]
    for layer in norms:
        layer.momentum = 1.0
        layer.train()
    if norms:
        call()
    module.eval()


def _varied(x: torch.Tensor) -> torch.Tensor:
    """Returns other values with the same signs and layout, and none that is larger."""
    if not x.is_floating_point():
        return x // 2
    values = x.detach().flip(list(range(x.dim()))) / 2
    return torch.empty_like(x).copy_(values).requires_grad_(x.requires_grad)


def users_job(fn: Callable[..., Any], inputs: tuple[Any, ...]) -> Job:
    def vary(x: Any) -> Any:
        # Whole numbers may be lengths or offsets, which no other values would suit.
        is_real = isinstance(x, torch.Tensor) and x.is_floating_point()
        return _varied(x) if is_real and x.layout == torch.strided else x

    others = map_leaves(vary, inputs)
    return Job(lambda compiler: compiler(fn), inputs, others, is_users=True)


def inference(name: str, batch: int, device: torch.device) -> Job:
    model = _place(name, batch, device, torch.float16)
    model.module.eval().requires_grad_(False)
    fit_batch_norms(model.module, lambda: model.module(model.x))
    return Job(lambda compiler: compiler(model.module), (model.x,), (_varied(model.x),))


def _loss(output: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return (
        F.cross_entropy(output, labels) if output.dim() == 2 else output.square().mean()
    )


def _joined(tensors: Iterable[torch.Tensor]) -> torch.Tensor:
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def training(name: str, batch: int, device: torch.device) -> Job:
    model = _place(name, batch, device, torch.bfloat16)
    for layer in model.module.modules():
        # With half of each ReLU's inputs below zero, rounding in 16 bits changes the
        # gradients as much as another input does, and no check could tell the two apart.
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.constant_(layer.bias, 3)
    weights = list(model.module.train().parameters())
    optimizer = torch.optim.SGD(weights, lr=1e-3, fused=True)
    # The other input's labels are the opposite. If half were ones, the last layer's
    # gradients would be nearly the same for both.
    inputs = model.x, (torch.arange(batch, device=device) % 4 == 3).long()
    first_state, first_weights = (
        copy.deepcopy(model.module.state_dict()),
        _joined(weights),
    )

    def function(compiler: Compiler) -> Callable[..., Any]:
        forward = compiler(model.module)

        def step(x: torch.Tensor, labels: torch.Tensor) -> list[torch.Tensor]:
            optimizer.zero_grad()
            outputs = forward(x)
            outputs = outputs if isinstance(outputs, list) else [outputs]
            losses = [_loss(output, labels) for output in outputs]
            torch.autograd.backward(losses)
            optimizer.step()
            return [loss.detach() for loss in losses]

        return step

    def effects() -> list[torch.Tensor]:
        """The last layer's gradients stand apart, since they may be a hundred times as
        large as the others, and would then hide any error in those."""
        gradients = [w.grad for w in weights if w.grad is not None]
        change = _joined(weights) - first_weights
        return [_joined(gradients[:-2]), _joined(gradients[-2:]), change]

    return Job(
        function,
        inputs,
        (_varied(model.x), 1 - inputs[1]),
        reset=lambda: model.module.load_state_dict(first_state),
        effects=effects,
        returns_compiled_result=False,
    )
