"""The experiment's Python variants: those of training, inference and own_job."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlab_peer as peer
import torch
import torch_inference
import torch_own_job
import torch_training as ways
from torch_share import Share, own_host_bytes
from torch_training import Model, Recipe, Train

Changes = list[list[float]]
Way = Callable[[Sequence[Model]], Train]

CHECKED_STEPS = 3
# PyTorch may use TF32, whose ten bits make a pool pick another value about once in
# 500 times. Each such pick moves one term, so a change is off by about
# sqrt(2 / 500), or 6%, and more where it has few terms. An untrained layer is off by 100%.
TOLERANCE = 0.25


def recipes_for(params: peer.Case) -> list[Recipe]:
    l2 = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
    batches = 2 + 5 * l2 // 4 // (4 * 2 * 3 * 224 * 224)
    count = params["models"]
    return [
        Recipe(
            seed=torch.initial_seed() % 2**32 * 100 + i,
            rate=1e-3 if params["job"] == "posted" else 1e-3 * (0.5 + i / count),
            batches=batches if params["input"] == "resident" else 0,
        )
        for i in range(count)
    ]


@functools.cache
def trained_alone(recipe: Recipe) -> Changes:
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        model = Model(recipe)
        model.train(CHECKED_STEPS)
        return model.changes()


def rms(values: torch.Tensor) -> float:
    return float(values.square().mean().sqrt())


def verify(recipes: Sequence[Recipe], changes: Sequence[Changes]) -> None:
    for number, (recipe, ours) in enumerate(zip(recipes, changes, strict=True)):
        alone = [torch.tensor(change) for change in trained_alone(recipe)]
        for i, (actual, expected) in enumerate(zip(ours, alone, strict=True)):
            # A bias has few values, which may all move little by chance.
            weights = alone[i - i % 2]
            scale = max(rms(expected), rms(weights) / 10)
            if not (error := rms(torch.tensor(actual) - expected) / scale) <= TOLERANCE:
                raise peer.WrongResult(
                    f"parameter {i + 1} of model {number} is off by {error:.0%}"
                )


@functools.cache
def compiled_loss() -> ways.Loss:
    loss: ways.Loss = torch.compile(ways.loss_of, dynamic=False)
    return loss


def forms_of(variant: str, is_generated: bool) -> dict[str, tuple[Way, bool]]:
    """Ways to run a variant, and whether channels lie last. The fastest stands for it."""
    if variant == "torch_graphs":
        return {"NCHW": (ways.as_graphs, False), "NHWC": (ways.as_graphs, True)}
    if variant == "torch_compile":
        return {
            "graphs": (lambda models: ways.as_graphs(models, compiled_loss()), False)
        }
    plain: dict[str, Way] = {
        "torch_eager": ways.eager,
        "torch_threads": ways.on_threads,
        "torch_processes": ways.eager,  # Each of the harness's workers has one model.
        "torch_mps": ways.eager,
        "torch_parallel": ways.prefetched if is_generated else ways.parallelized,
        "torch_vmap": ways.vmapped,
    }
    return {"NCHW": (plain[variant], False)}


def sampled(case: peer.Case, train: Callable[[int], float], samples: int) -> peer.Case:
    """Has `train` timed. It returns the time at which it had issued its last step."""

    def sample() -> list[peer.Timing]:
        torch.cuda.synchronize()
        start = time.monotonic()
        issued = train(case["params"]["steps"])
        torch.cuda.synchronize()
        return [
            {
                "start_ms": 1e3 * start,
                "issued_ms": 1e3 * (issued - start),
                "total_ms": 1e3 * (time.monotonic() - start),
            }
        ]

    return peer.take_samples({case["variant"]: sample}, samples)[case["variant"]]


def in_this_process(case: peer.Case, samples: int) -> peer.Case:
    params = case["params"]
    share, all_recipes = Share(case, params["models"]), recipes_for(params)
    recipes = [all_recipes[number] for number in share.numbers]
    forms = forms_of(case["variant"], params["input"] == "generated")
    trainers: dict[str, Train] = {}
    trained = []
    for name, (way, last) in forms.items():
        trained.append([Model(replace(one, channels_last=last)) for one in recipes])
        trainers[name] = way(trained[-1])
        peer.time_ms(functools.partial(trainers[name], CHECKED_STEPS))
    metrics = share.end_start_up()
    for models in trained:
        verify(recipes, [model.changes() for model in models])
    best, *others = trainers
    if others:
        best = min(trainers, key=lambda name: peer.time_ms(lambda: trainers[name](20)))

    def train(steps: int) -> float:
        trainers[best](steps)
        return time.monotonic()

    return sampled(case, train, samples) | {
        "metrics": metrics,
        "labels": {"form": best},
    }


def as_posted(case: peer.Case, samples: int) -> peer.Case:
    """This process puts the models on the card, and hands each to a child."""
    peer.require_several_processes()
    count = case["params"]["models"]
    # A child takes about as much as this process.
    peer.require_host_memory(count * own_host_bytes())
    share, recipes = Share(case, count), recipes_for(case["params"])
    models = [Model(recipe) for recipe in recipes]
    children = ways.InProcesses(models)
    try:
        children.train(CHECKED_STEPS)
        metrics = share.end_start_up()
        # The parent must see what its children learnt.
        verify(recipes, [model.changes() for model in models])
        taken = sampled(case, children.train, samples)
    finally:
        children.close()
    return taken | {"metrics": metrics}


def on_cpu(case: peer.Case, samples: int) -> peer.Case:
    side, width = case["params"]["side"], case["params"]["width"]
    steps = min(max(2000 // side // width, 8), 100)  # As in tiny_models.cc.
    recipe = Recipe(seed=1, rate=1e-3, batches=4, side=side, width=width, device="cpu")
    model = Model(replace(recipe, channels_last=True))
    model.train(CHECKED_STEPS)
    verify([recipe], [model.changes()])

    def trial_ms(threads: int) -> float:
        torch.set_num_threads(threads)
        return min(peer.time_ms(lambda: model.train(3)) for _ in range(2))

    cores = torch.get_num_threads()
    threads = min({1, min(4, cores), cores}, key=trial_ms)
    trial_ms(threads)
    samples_ms = peer.collect(lambda: peer.time_ms(lambda: model.train(steps)), samples)
    metrics = {
        "step_ms": statistics.median(samples_ms) / steps,
        "steps": steps,
        "host_threads": threads,
    }
    return {
        "samples_ms": samples_ms,
        "metrics": metrics,
        "labels": {"processor": "cpu"},
    }


def measure(case: peer.Case, samples: int) -> peer.Case:
    if case["study"] == "own_job":
        return torch_own_job.measure(case, samples)
    if case["variant"] == "torch_cpu":
        return on_cpu(case, samples)
    torch.set_num_threads(1)  # Idle ones would spin beside the variant that is timed.
    if case["study"] == "inference":
        result = torch_inference.measure(case, samples)
    elif (case["variant"], case["params"]["job"]) == ("torch_processes", "posted"):
        result = as_posted(case, samples)
    else:
        result = in_this_process(case, samples)
    tf32 = "allowed" if torch.backends.cudnn.allow_tf32 else "off"
    result.setdefault("labels", {})["tf32"] = tf32
    return result


if __name__ == "__main__":
    peer.main(measure)
