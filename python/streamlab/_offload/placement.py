"""A Placement carries out one plan. It knows where on the card each weight is."""

from collections.abc import Sequence

import torch

from .._transfer.options import aligned
from . import link
from .host import HostCopy
from .planner import Action, Problem, Solution, Streamer


class Placement:
    """Each `begin` is followed by one operator and an `end`, on one stream.

    A new stream must first wait for the last. After an exception, only `close` is safe.
    """

    def __init__(
        self,
        memory: torch.Tensor,
        copies: list[HostCopy],
        problem: Problem,
        solution: Solution,
    ) -> None:
        """Nothing else may be using the memory or the copies."""
        self._is_kept = [choice["is_kept"] for choice in solution["plan"]]
        for copy, choice in zip(copies, solution["plan"]):
            copy.set_packed(choice["is_packed"])
        self._sizes = [copy.stored_bytes() for copy in copies]
        self._scratch_needs = [aligned(copy.bytes) * copy.is_packed for copy in copies]
        self._scratch_bytes = solution["layout"]["scratch_bytes"]
        self._ring_bytes = solution["layout"]["ring_bytes"]
        self._offsets = [0] * len(copies)
        self.is_streaming = False  # Whether the latest use had a streamed weight.
        self.streamer = Streamer(problem, solution)
        self._link = link.Link(memory, self._scratch_bytes, copies)
        try:
            self._upload_kept(top=len(memory))
            self._carry_out(self.streamer.start(), stream=0)
        except BaseException:
            self.close()
            raise

    def _upload_kept(self, top: int) -> None:
        kept = [weight for weight, is_kept in enumerate(self._is_kept) if is_kept]
        for weight in kept:
            top = self._offsets[weight] = top - aligned(self._sizes[weight])
            self._link.upload(weight, top, self._sizes[weight])
        self._link.synchronize()
        for weight in kept:  # This only checks their places.
            self._link.wait(weight, self._offsets[weight], stream=0)

    def has_room_for(self, weights: Sequence[int]) -> bool:
        ring = sum(aligned(self._sizes[w]) for w in weights if not self._is_kept[w])
        scratch = sum(self._scratch_needs[w] for w in weights)
        return ring <= self._ring_bytes and scratch <= self._scratch_bytes

    def begin(self, weights: Sequence[int], stream: int) -> dict[int, int]:
        """Brings the weights, in ascending order, and returns the offset of each."""
        streamed = [weight for weight in weights if not self._is_kept[weight]]
        self.is_streaming = bool(streamed)
        if streamed:
            self._carry_out(self.streamer.begin(streamed), stream)
            for weight in streamed:
                self._link.wait(weight, self._offsets[weight], stream)
        offsets, scratch = {}, 0
        for weight in weights:
            offsets[weight] = self._offsets[weight]
            if need := self._scratch_needs[weight]:
                self._link.unpack(weight, offsets[weight], scratch, stream)
                offsets[weight] = scratch
                scratch += need
        return offsets

    def end(self, stream: int) -> None:
        if self.is_streaming:
            self._carry_out(self.streamer.end(), stream)

    def close(self) -> None:
        """Waits for the uploads that have begun."""
        self._link.close()

    def _carry_out(self, actions: list[Action], stream: int) -> None:
        for action in actions:
            weight = action.weight
            if action.is_release:
                self._link.release(weight, stream)
            else:
                offset = self._offsets[weight] = self._scratch_bytes + action.offset
                self._link.upload(weight, offset, self._sizes[weight])
