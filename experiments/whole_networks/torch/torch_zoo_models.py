"""Builds the models of zoo.toml, each with a way to draw its inputs.

No model is wrapped, and each is called as its library's docs call it. Weights are
random. The models of transformers have two narrow layers, so that they build quickly.
"""

import functools
import importlib
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomllib
import torch
import torch.nn.functional as F
from torch import nn
from torch_models import fit_batch_norms

TOKENS = 16
NEW_TOKENS = 4
FITTING_BATCH = 4

# The sizes of a model of transformers, under each name that a configuration has for them.
_SIZES = {
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers "
    "num_decoder_layers num_key_value_heads num_experts_per_tok",
    4: "num_attention_heads num_heads n_head n_heads encoder_attention_heads "
    "decoder_attention_heads",
    8: "num_experts num_local_experts n_routed_experts",
    64: "head_dim",
    256: "hidden_size d_model n_embd dim moe_intermediate_size",
    512: "intermediate_size ffn_dim d_ff hidden_dim encoder_ffn_dim decoder_ffn_dim",
}


@dataclass
class Entry:
    """A line of zoo.toml, which describes the fields."""

    family: str
    type: str
    compiled: bool = False
    auto: str = ""
    side: int = 0
    dtype: str = "float32"
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class Inputs:
    """The arguments of one call."""

    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    def give_to(self, fn: Callable[..., Any]) -> Any:
        return fn(*self.args, **self.kwargs)


@dataclass
class Model:
    module: Any
    draw: Callable[[int], Inputs]  # Returns new random inputs for a batch of that size.
    generates: bool = False  # Whether users call its `generate`, and not the module.


@functools.cache
def entries() -> dict[str, Entry]:
    families = tomllib.loads(Path(__file__).with_name("zoo.toml").read_text())
    return {
        name: Entry(**{"family": family, "type": name} | fields)
        for family, models in families.items()
        for name, fields in models.items()
    }


def _images(batch: int, side: int) -> torch.Tensor:
    """Returns noise over patches of colour. Plain noise would look alike once pooled."""
    patches = torch.randn(batch, 3, 4, 4) + torch.randn(batch, 3, 1, 1)
    return F.interpolate(patches, side) / 2 + torch.randn(batch, 3, side, side) / 2


def _tokens(batch: int) -> torch.Tensor:
    return torch.randint(5, 1000, (batch, TOKENS))


def _text(batch: int) -> dict[str, Any]:
    """Returns what a tokenizer would."""
    tokens = _tokens(batch)
    return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}


def _torchvision(entry: Entry, **options: Any) -> Any:
    models = importlib.import_module("torchvision.models")
    return models.get_model(entry.type, **options, **entry.options)


def _torchvision_classifier(entry: Entry, **options: Any) -> Model:
    module = _torchvision(entry, **options)
    return Model(module, lambda batch: Inputs((_images(batch, entry.side or 224),)))


def _torchvision_video(entry: Entry) -> Model:
    def draw(batch: int) -> Inputs:
        scene = _images(batch, entry.side or 112)
        frames = [scene.roll(time, dims=3) for time in range(16)]
        return Inputs((torch.stack(frames, dim=2),))

    return Model(_torchvision(entry), draw)


def _torchvision_flow(entry: Entry) -> Model:
    def draw(batch: int) -> Inputs:
        before = _images(batch, 128).tanh()
        return Inputs((before, before.roll(3, dims=3)))

    return Model(_torchvision(entry), draw)


def _torchvision_detector(entry: Entry) -> Model:
    module = _torchvision(entry, weights_backbone=None)
    return Model(module, lambda batch: Inputs((list(_images(batch, 320).sigmoid()),)))


def _timm(entry: Entry) -> Model:
    module = importlib.import_module("timm").create_model(entry.type, **entry.options)
    side = module.default_cfg["input_size"][-1]
    return Model(module, lambda batch: Inputs((_images(batch, side),)))


def _small_sizes(config_class: Any) -> dict[str, Any]:
    """Returns the arguments that make a configuration and its parts small."""
    known = inspect.signature(config_class.__init__).parameters
    sizes: dict[str, Any] = {
        name: size
        for size, names in _SIZES.items()
        for name in names.split()
        if name in known and not isinstance(known[name].default, (list, tuple))
    }
    for name, part in config_class.sub_configs.items():
        if hasattr(part, "sub_configs"):
            sizes[name] = _small_sizes(part)
    return sizes


def _transformers(entry: Entry, auto: str) -> Any:
    library = importlib.import_module("transformers")
    config_class = library.CONFIG_MAPPING[entry.type]
    config = config_class(**_small_sizes(config_class) | entry.options)
    model_class = getattr(library, entry.auto or auto)
    return getattr(model_class, "from_config", model_class)(config)


def _text_model(entry: Entry, auto: str) -> Model:
    return Model(_transformers(entry, auto), lambda batch: Inputs(kwargs=_text(batch)))


def _generate(entry: Entry) -> Model:
    # With random weights the tokens alone say little, so the logits are returned too.
    options = {
        "max_new_tokens": NEW_TOKENS,
        "return_dict_in_generate": True,
        "output_logits": True,
        "pad_token_id": 0,
    }
    module = _transformers(entry, "AutoModelForCausalLM")
    return Model(module, lambda n: Inputs(kwargs=_text(n) | options), generates=True)


def _encoder_decoder(entry: Entry) -> Model:
    return Model(
        _transformers(entry, "AutoModelForSeq2SeqLM"),
        lambda n: Inputs(kwargs=_text(n) | {"decoder_input_ids": _tokens(n)}),
    )


def _image(entry: Entry) -> Model:
    return Model(
        _transformers(entry, "AutoModel"),
        lambda n: Inputs(kwargs={"pixel_values": _images(n, entry.side or 224)}),
    )


def _audio(entry: Entry, auto: str, shape: tuple[int, ...]) -> Model:
    def draw(batch: int) -> Inputs:
        values = torch.randn(batch, *shape) + torch.randn(shape[1:])
        return Inputs(kwargs={"input_values": values})

    return Model(_transformers(entry, auto), draw)


def _speech_to_text(entry: Entry) -> Model:
    def draw(batch: int) -> Inputs:
        features = torch.randn(batch, 80, 3000) + torch.randn(batch, 80, 1)
        return Inputs((features,), {"decoder_input_ids": _tokens(batch)})

    return Model(_transformers(entry, "AutoModelForSpeechSeq2Seq"), draw)


def _image_and_text(entry: Entry) -> Model:
    side = entry.side or 224
    return Model(
        _transformers(entry, "AutoModel"),
        lambda n: Inputs(kwargs=_text(n) | {"pixel_values": _images(n, side)}),
    )


def _torch_transformer(entry: Entry) -> Model:
    return Model(
        nn.Transformer(num_encoder_layers=2, num_decoder_layers=2, batch_first=True),
        lambda n: Inputs((torch.randn(n, 10, 512), torch.randn(n, 20, 512))),
    )


def _torch_recurrent(entry: Entry) -> Model:
    module = getattr(nn, entry.type)(128, 256, num_layers=2, dropout=0.1)
    return Model(module, lambda batch: Inputs((torch.randn(TOKENS, batch, 128),)))


FAMILIES: dict[str, Callable[[Entry], Model]] = {
    "torchvision_classifier": _torchvision_classifier,
    "torchvision_segmenter": lambda e: _torchvision_classifier(
        e, weights_backbone=None
    ),
    "torchvision_video": _torchvision_video,
    "torchvision_flow": _torchvision_flow,
    "torchvision_detector": _torchvision_detector,
    "timm": _timm,
    "text_encoder": lambda entry: _text_model(entry, "AutoModelForMaskedLM"),
    "causal_lm": lambda entry: _text_model(entry, "AutoModelForCausalLM"),
    "generate": _generate,
    "encoder_decoder": _encoder_decoder,
    "image": _image,
    "waveform": lambda entry: _audio(entry, "AutoModelForCTC", (16000,)),
    "spectrogram": lambda entry: _audio(entry, "AutoModel", (1024, 128)),
    "speech_to_text": _speech_to_text,
    "image_and_text": _image_and_text,
    "torch_transformer": _torch_transformer,
    "torch_recurrent": _torch_recurrent,
}


def _redraw_zero_weights(module: Any) -> None:
    """Gives values to the weights that start at or near zero, such as a classifier's
    head or a residual branch's scale. They would hide whatever comes before them."""
    for name, weight in module.named_parameters():
        if not name.endswith("bias") and weight.numel() and weight.abs().max() < 1e-3:
            fan_in = math.prod(weight.shape[1:])
            weight.normal_(std=min(0.2, fan_in**-0.5))


def build(name: str, device: torch.device) -> Model:
    """Returns the model in eval mode. It draws its inputs on `device` too."""
    entry = entries()[name]
    with device:
        model = FAMILIES[entry.family](entry)

    def draw(batch: int) -> Inputs:
        with device:
            return model.draw(batch)

    # A few constructors name the CPU for some of their tensors.
    module = model.module.to(device).eval()
    if entry.dtype != "float32":
        module.to(getattr(torch, entry.dtype))
    with torch.no_grad():
        _redraw_zero_weights(module)
        fit_batch_norms(module, lambda: draw(FITTING_BATCH).give_to(module))
    return Model(module, draw, model.generates)
