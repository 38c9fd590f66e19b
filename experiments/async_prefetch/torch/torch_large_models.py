"""These are the models of the study `offload`, from transformers, with random weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlab_peer as peer
import torch

VOCABULARY = 32000
SEQUENCE = 2048  # More tokens than this make a batch.
IMAGE_TOKENS = 196  # An image of 224 x 224 pixels counts as its patches of 16 x 16.


class Job(NamedTuple):
    model: torch.nn.Module  # It is in bfloat16, on the card.
    block_classes: list[str]  # The names of the classes of its repeated layers.
    call: Callable[[torch.nn.Module], torch.Tensor]


def _tokens(count: int, shorter: int = 1) -> torch.Tensor:
    shape = -(-count // SEQUENCE), max(min(count, SEQUENCE) // shorter, 1)
    return torch.randint(VOCABULARY, shape, device="cuda")


def _causal(library: Any, config: Any, block: str, tokens: int) -> Job:
    model = library.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    x = _tokens(tokens)
    return Job(model, [block], lambda m: m(x, use_cache=False, logits_to_keep=1).logits)


def _decoder(library: Any, tokens: int) -> Job:
    """It has 14 layers of Llama 2 7B, and 6.2 GB."""
    config = library.LlamaConfig(vocab_size=VOCABULARY, num_hidden_layers=14)
    return _causal(library, config, "LlamaDecoderLayer", tokens)


def _experts(library: Any, tokens: int) -> Job:
    """It is OLMoE with half the width and half the experts, and has 3.5 GB."""
    config = library.OlmoeConfig(
        vocab_size=VOCABULARY,
        hidden_size=1024,
        intermediate_size=1024,
        num_experts=32,
        num_attention_heads=8,
        eos_token_id=2,
    )
    return _causal(library, config, "OlmoeDecoderLayer", tokens)


def _encoder_decoder(library: Any, tokens: int) -> Job:
    """It is T5 XL with half the layers, and has 2.9 GB.

    A decoder's layer is larger than an encoder's, and gets an eighth of the tokens.
    """
    config = library.T5Config(
        vocab_size=VOCABULARY,
        d_model=2048,
        d_ff=5120,
        num_heads=32,
        num_layers=12,
        feed_forward_proj="gated-gelu",
    )
    model = library.AutoModelForSeq2SeqLM.from_config(config, dtype=torch.bfloat16)
    x, y = _tokens(tokens), _tokens(tokens, shorter=8)
    return Job(
        model, ["T5Block"], lambda m: m(x, decoder_input_ids=y, use_cache=False).logits
    )


def _conv(library: Any, tokens: int) -> Job:
    """It is ConvNeXt V2 Huge, and has 1.3 GB."""
    config = library.ConvNextV2Config(
        hidden_sizes=[352, 704, 1408, 2816], depths=[3, 3, 27, 3]
    )
    model = library.AutoModel.from_config(config, dtype=torch.bfloat16)
    x = torch.randn(-(-tokens // IMAGE_TOKENS), 3, 224, 224, dtype=torch.bfloat16)
    return Job(model, ["ConvNextV2Layer"], lambda m: m(x).last_hidden_state)


_MAKERS = {
    "decoder": _decoder,
    "encoder_decoder": _encoder_decoder,
    "experts": _experts,
    "conv": _conv,
}


def make(name: str, tokens: int) -> Job:
    try:
        import transformers
    except ModuleNotFoundError:
        raise peer.Unsupported("transformers isn't installed") from None
    if not torch.cuda.is_bf16_supported(including_emulation=False):
        raise peer.Unsupported("the card has no bfloat16")
    with torch.device("cuda"):
        job = _MAKERS[name](transformers, tokens)
    job.model.eval().requires_grad_(False)
    return job
