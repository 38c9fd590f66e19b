"""Saves the values of tensors, and puts them back."""

from collections.abc import Iterable

import torch

from .program import storage_key, whole_storage


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    a, b = (t.resolve_conj().flatten().contiguous().view(torch.uint8) for t in (a, b))
    return bool(torch.equal(a, b.to(a.device)))


class Snapshot:
    """The values of some tensors' whole storages, and the random state."""

    def __init__(self, device: torch.device, tensors: Iterable[torch.Tensor]) -> None:
        self._device = device
        unique = {storage_key(tensor): tensor for tensor in tensors}.values()
        self.tensors = [
            t for t in map(whole_storage, unique) if t.numel() and not t.is_meta
        ]
        self._copies = _copy(device, self.tensors)
        self._cpu_random = torch.get_rng_state()
        if device.type == "cuda":
            self._cuda_random = torch.cuda.get_rng_state(device)

    def keep_changed(self, also: Iterable[torch.Tensor] = ()) -> None:
        """Forgets the storages that still have their values, but for `also`."""
        keys = set(map(storage_key, also))
        kept = [
            (tensor, copy)
            for tensor, copy in zip(self.tensors, self._copies)
            if storage_key(tensor) in keys or not same_bits(tensor, copy)
        ]
        self.tensors, self._copies = [t for t, _ in kept], [c for _, c in kept]

    def restore(self) -> None:
        for tensor, copy in zip(self.tensors, self._copies):
            tensor.copy_(copy)
        torch.set_rng_state(self._cpu_random)
        if self._device.type == "cuda":
            torch.cuda.set_rng_state(self._cuda_random, self._device)


def _copy(device: torch.device, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    nbytes = sum(tensor.nbytes for tensor in tensors)
    if device.type == "cuda" and 4 * nbytes > torch.cuda.mem_get_info(device)[0]:
        return [tensor.to("cpu", copy=True) for tensor in tensors]
    return [tensor.clone() for tensor in tensors]
