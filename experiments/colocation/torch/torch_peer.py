"""The variants of the study `networks`: ResNet-50 beside its own training.

A point's variants share one process, so that they share the networks and their set-up.
"""

import functools
import importlib
from collections.abc import Callable

import streamlab
import streamlab_peer as peer
import torch
from torch import nn
from torch_networks import Server, Trainer, Training, take_sample

SIDE = 224

Sampler = Callable[[], list[peer.Timing]]


def resnet50() -> nn.Module:
    try:
        return importlib.import_module("torchvision.models").resnet50()
    except ModuleNotFoundError as error:
        raise peer.Unsupported(f"{error.name} isn't installed") from None


class Point:
    """A Point has the two networks, and captures each just once for a stream."""

    def __init__(self, case: peer.Case) -> None:
        self._params, self._job = case["params"], case["job"]
        torch.backends.cudnn.benchmark = False  # As it is by default.
        self._server = Server(resnet50(), SIDE)
        trainer = Trainer(resnet50(), SIDE, self._params["batch"])
        self._request_on = functools.cache(self._server.on)
        self._step_on = functools.cache(trainer.on)
        self._ordinary = torch.cuda.Stream(), torch.cuda.Stream()

    def sampler(self, variant: str) -> Sampler:
        urgent, background = self._streams(variant)
        request, step = self._request_on(urgent), self._step_on(background)

        def sample(requests: int) -> list[peer.Timing]:
            timing = take_sample(
                request,
                lambda: Training(step, background),
                variant != "alone",
                requests,
                self._job["pause_ms"],
            )
            self._server.verify_latest_answer()
            return [timing]

        sample(1)
        return functools.partial(sample, self._job["requests"])

    def _streams(self, variant: str) -> tuple[torch.cuda.Stream, torch.cuda.Stream]:
        if variant in ("alone", "streams"):
            return self._ordinary
        if variant == "priority":
            return torch.cuda.Stream(priority=-1), self._ordinary[1]
        try:
            return streamlab.reserve_sms(
                self._params["reserved_sms"], exclusive=variant == "exclusive"
            )
        except (RuntimeError, ValueError) as error:
            raise peer.Unsupported(str(error)) from None


def measure(cases: list[peer.Case], samples: int) -> list[peer.Case]:
    point = functools.cache(lambda: Point(cases[0]))
    samplers: dict[str, Sampler] = {}

    def set_up(case: peer.Case, samples: int) -> peer.Case:
        samplers[case["variant"]] = point().sampler(case["variant"])
        return {}

    answers = {case["variant"]: peer.answer(set_up, case, samples) for case in cases}
    if samplers:
        for variant, taken in peer.take_samples(samplers, samples).items():
            answers[variant].update(taken)
    return list(answers.values())


if __name__ == "__main__":
    peer.main_by_point(measure)
