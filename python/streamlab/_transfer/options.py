"""Options holds the device and the budgets of a transfer, once they are checked."""

import numbers
from dataclasses import dataclass
from typing import TypeAlias

import torch

Device: TypeAlias = torch.device | str | int | None

DEVICE_BYTES = 128 << 20
PINNED_BYTES = 32 << 20
ALIGNMENT = 256  # Of every item on the device.
_LEAST_BYTES = 4096


@dataclass(frozen=True)
class Options:
    device: torch.device
    device_bytes: int
    pinned_bytes: int
    host_threads: int

    @property
    def on_gpu(self) -> bool:
        return bool(self.device.type == "cuda")

    def require_room(self, what: str, size: int, cure: str = "") -> None:
        if size > self.device_bytes:
            raise ValueError(
                f"{what} needs {size} bytes on the device, and device_bytes is "
                f"{self.device_bytes}; raise device_bytes{cure}"
            )


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def make_options(
    device: Device, device_bytes: int, pinned_bytes: int, host_threads: int
) -> Options:
    size = whole_number("device_bytes", device_bytes, _LEAST_BYTES, 2**62)
    return Options(
        resolve_device(device),
        size - size % ALIGNMENT,
        whole_number("pinned_bytes", pinned_bytes, _LEAST_BYTES, 2**62),
        whole_number("host_threads", host_threads, 0, 1024),
    )


def whole_number(name: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, numbers.Real) or value % 1 or not least <= value <= most:
        raise ValueError(
            f"{name} is {value!r}, and must be a whole number from {least} to {most}"
        )
    return int(value)


def resolve_device(given: Device) -> torch.device:
    if given is None:
        given = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(given)
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"device is {device}, and must be the CPU or a CUDA device")
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return device
