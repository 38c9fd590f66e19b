"""A StandInCard replaces torch.cuda and torch.accelerator with a card that isn't there."""

import collections
import contextlib
import functools
import os
import types
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ... import _reserve
from ..._observer.operation import Operation
from ..._patches import Patches
from ..watcher import Watcher
from . import offload, places, streams
from .places import NeedsCard, Places
from .streams import Backward, Event, Stream, StreamContext

_MEMORY_BYTES = 80 << 30
_PROPERTIES = types.SimpleNamespace(
    name="streamlab's stand-in",
    major=9,
    minor=0,
    total_memory=_MEMORY_BYTES,
    multi_processor_count=132,
    L2_cache_size=50 << 20,
)

# By name in torch.cuda and torch.accelerator, what a function returns.
_ANSWERS: dict[str, object] = {
    **dict.fromkeys(("is_available", "is_bf16_supported"), True),
    **dict.fromkeys(("is_current_stream_capturing", "_is_in_bad_fork"), False),
    **dict.fromkeys(
        ("current_device", "current_device_index", "current_device_idx"), 0
    ),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated"), 0),
    **dict.fromkeys(("memory_reserved", "max_memory_reserved"), 0),
    **dict.fromkeys(
        ("set_device", "set_device_index", "set_device_idx", "empty_cache")
    ),
    **dict.fromkeys(("manual_seed", "manual_seed_all", "seed", "seed_all", "_sleep")),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_accumulated_memory_stats")),
    **dict.fromkeys(("set_per_process_memory_fraction", "set_sync_debug_mode")),
    **dict.fromkeys(("set_rng_state", "set_rng_state_all", "ipc_collect")),
    "current_accelerator": torch.device("cuda"),
    "device_count": 1,
    "get_device_capability": (9, 0),
    "get_device_name": _PROPERTIES.name,
    "get_device_properties": _PROPERTIES,
    "memory_summary": "",
    "mem_get_info": (_MEMORY_BYTES, _MEMORY_BYTES),
}
_NEEDING_A_CARD = {
    "CUDAGraph": "a CUDA graph",
    "graph": "a CUDA graph",
    "make_graphed_callables": "a CUDA graph",
    "MemPool": "a memory pool",
    "cudart": "a call of the CUDA runtime",
}


class _Device(contextlib.nullcontext[None]):
    def __init__(self, device: Any) -> None:
        super().__init__()
        self.idx = 0


_RealGenerator = torch.Generator


class _GeneratorType(type(_RealGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(_RealGenerator, instance)


class _Generator(_RealGenerator, metaclass=_GeneratorType):  # type: ignore[misc,valid-type]
    """A _Generator is the CPU's, whatever device it names."""

    device = torch.device("cpu")

    def __new__(cls, device: Any = "cpu") -> Any:
        generator = super().__new__(cls)
        generator.device = (
            torch.device("cuda", device)
            if type(device) is int
            else torch.device(device)
        )
        return generator


class StandInCard:
    def __init__(self) -> None:
        self._places = Places(self.use)
        self._process: int | None = None  # The one that started to use the card.

    def use(self) -> None:
        """Starts the card, which a forked child can't do after its parent."""
        if self._process is None:
            self._process = os.getpid()
        elif self._process != os.getpid():
            raise RuntimeError(
                "Cannot re-initialize CUDA in forked subprocess. To use CUDA with "
                "multiprocessing, you must use the 'spawn' start method, as in "
                'multiprocessing.get_context("spawn").'
            )

    def run(self, operation: Operation) -> Any:
        return self._places.run(operation)

    def from_data(self, make: Any, *args: Any, **kwargs: Any) -> Any:
        return places.from_data(make, *args, **kwargs)

    def current_stream(self) -> int:
        return streams.current_handle()

    def is_between_nodes(self) -> bool:
        backward = Stream.local.backward
        return backward is not None and backward.is_between_nodes

    def handle_of(self, value: Any) -> int | None:
        return int(value.cuda_stream) if issubclass(type(value), Stream) else None

    def has(self, storage: torch.UntypedStorage) -> bool:
        return places.is_on_card(storage)

    def peek(self, tensor: torch.Tensor) -> list[int]:
        return list(torch._C.TensorBase.tolist(tensor))

    def is_blocking(self, stream: int) -> bool:
        return False

    def connect(self, watcher: Watcher, patches: Patches) -> None:
        def record_stream(tensor: torch.Tensor, stream: Stream) -> None:
            if not tensor.is_cuda:
                raise NotImplementedError(
                    "record_stream is only for tensors on the card"
                )
            watcher.record_stream(tensor, stream.cuda_stream)

        def synchronize(device: Any = None) -> None:
            self.use()
            watcher.wait_for_card()

        Stream.connect(watcher, self.use)
        self._places.install(patches)
        places.keep_between_processes(watcher, patches)
        streams.mark_nodes(patches)
        offload.install(patches)
        functions: dict[str, object] = {
            **{name: _returning(answer) for name, answer in _ANSWERS.items()},
            **{name: _refusing(what) for name, what in _NEEDING_A_CARD.items()},
            **dict.fromkeys(("init", "_lazy_init"), self.use),
            **dict.fromkeys(("stream", "StreamContext"), StreamContext),
            **dict.fromkeys(("device", "device_of", "device_index"), _Device),
            "Event": Event,
            "ExternalStream": streams.external_stream,
            "Stream": Stream,
            "current_stream": streams.current_stream,
            "default_stream": lambda device=None: Stream(stream_id=0),
            "get_rng_state": lambda *_, **__: torch.get_rng_state(),
            "get_rng_state_all": lambda: [torch.get_rng_state()],
            "initial_seed": torch.initial_seed,
            "is_initialized": lambda: self._process == os.getpid(),
            "memory_stats": lambda *_, **__: collections.defaultdict(int),
            "set_stream": streams.set_stream,
            "synchronize": synchronize,
        }
        cuda, accelerator = torch.cuda, torch.accelerator
        inner = cuda.graphs, cuda.memory, cuda.random, cuda.streams, accelerator.memory
        for module in cuda, accelerator, *inner:
            for name in functions.keys() & vars(module).keys():
                patches.set(module, name, functions[name])
        for name in "range_push", "range_pop", "range_start", "range_end", "mark":
            patches.set(cuda.nvtx, name, _returning(0))
        for name in "start", "stop":
            patches.set(cuda.profiler, name, _returning(None))
        _patch_autocast(patches)
        patches.set(torch.nn.DataParallel, "forward", _on_one_card)
        patches.set(_reserve, "_streams", functools.cache(streams.reserved_streams))
        patches.set(torch, "Stream", Stream)
        patches.set(torch, "Event", Event)
        patches.set(torch, "Generator", _Generator)
        patches.set(torch.Tensor, "record_stream", record_stream)
        patches.set(torch.backends.cudnn, "is_acceptable", _returning(False))
        patches.wrap(torch.autograd, "_engine_run_backward", _backward)


def _backward(original: Any, outputs: Any, *args: Any, **kwargs: Any) -> Any:
    if not Stream.watcher.has_side_streams:
        return original(outputs, *args, **kwargs)
    edges = (
        torch.autograd.graph.get_gradient_edge(x) if isinstance(x, torch.Tensor) else x
        for x in outputs
        if getattr(x, "requires_grad", True)
    )
    backward = Backward([edge.node for edge in edges])
    with contextlib.nullcontext() if backward.has_one_stream else backward:
        return original(outputs, *args, **kwargs)


def _patch_autocast(patches: Patches) -> None:
    """The CPU's autocast stands in for the card's, and has the same types."""

    def start(
        original: Any,
        self: Any,
        device_type: str,
        dtype: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
        original(self, device_type, dtype, *args, **kwargs)

    def is_enabled(original: Any, device_type: str = "cuda") -> Any:
        return original("cpu" if device_type == "cuda" else device_type)

    def dtype_of(original: Any, device_type: str) -> Any:
        is_ours = device_type == "cuda" and torch.is_autocast_enabled("cpu")
        return original("cpu" if is_ours else device_type)

    patches.wrap(torch.amp.autocast, "__init__", start)
    patches.wrap(torch, "is_autocast_enabled", is_enabled)
    patches.wrap(torch, "get_autocast_dtype", dtype_of)


def _on_one_card(parallel: Any, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.cuda, (args, kwargs))
    return parallel.module(*args, **kwargs)


def _returning(answer: object) -> Any:
    return lambda *_, **__: answer


def _refusing(what: str) -> type:
    class Refused:
        def __init__(self, *_: Any, **__: Any) -> None:
            raise NeedsCard(what)

    return Refused
