"""Small CNNs trained side by side in PyTorch, each way at its best.

A way takes the models and returns a function that trains them for some steps.
`InProcesses` is the working version of the posted program.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import streamlab
import streamlab_peer as peer
import torch
import torch.nn.functional as F

Tensors = Sequence[torch.Tensor]
Loss = Callable[[Tensors, torch.Tensor, torch.Tensor], torch.Tensor]
Train = Callable[[int], object]


def scores_of(p: Tensors, x: torch.Tensor) -> torch.Tensor:
    for layer in range(3):
        # Pooling first gives the same values, and leaves ReLU a quarter of them.
        x = F.max_pool2d(F.conv2d(x, p[2 * layer], p[2 * layer + 1], padding=1), 2)
        x = F.relu(x) if layer < 2 else x
    return F.linear(x.flatten(1), p[6], p[7])


def loss_of(p: Tensors, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(scores_of(p, x), labels)


@dataclass(frozen=True)
class Recipe:
    """All that decides a model and its data, so that a child can make the same."""

    seed: int
    rate: float
    batches: int  # On the device. With none, each is made on the CPU as needed.
    side: int = 224
    width: int = 1
    device: str = "cuda"
    channels_last: bool = False


class Model:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.random = torch.Generator().manual_seed(recipe.seed)
        a, b = 6 * recipe.width, 16 * recipe.width
        shapes = [
            (a, 3, 3, 3),
            (b, a, 3, 3),
            (1, b, 3, 3),
            (10, (recipe.side // 8) ** 2),
        ]
        self.initial = []
        for shape in shapes:
            bound = torch.Size(shape[1:]).numel() ** -0.5
            for size in shape, shape[:1]:
                unit = torch.empty(size).uniform_(-bound, bound, generator=self.random)
                self.initial.append(self.arrange(unit.to(recipe.device)))
        self.parameters = [p.clone().requires_grad_() for p in self.initial]
        random = torch.Generator(recipe.device).manual_seed(recipe.seed)
        self.images, self.labels = self.draw(recipe.batches, random)
        if recipe.channels_last:
            flat = self.arrange(self.images.flatten(0, 1))
            self.images = flat.unflatten(0, (recipe.batches, 2))

    def arrange(self, x: torch.Tensor) -> torch.Tensor:
        last = self.recipe.channels_last and x.dim() == 4
        return x.contiguous(memory_format=torch.channels_last) if last else x

    def draw(
        self, batches: int, random: torch.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        side = self.recipe.side
        images = torch.empty(batches, 2, 3, side, side, device=random.device)
        labels = torch.randint(10, (batches, 2), generator=random, device=random.device)
        return images.uniform_(-1, 1, generator=random), labels

    def batch(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        if self.recipe.batches:
            return self.images[step % len(self.images)], self.labels[
                step % len(self.images)
            ]
        images, labels = self.new_batch()
        return images.cuda(), labels.cuda()

    def new_batch(self) -> tuple[torch.Tensor, torch.Tensor]:
        images, labels = self.draw(1, self.random)
        return images[0], labels[0]

    def step(
        self, images: torch.Tensor, labels: torch.Tensor, loss: Loss = loss_of
    ) -> None:
        gradients = torch.autograd.grad(
            loss(self.parameters, images, labels), self.parameters
        )
        with torch.no_grad():
            torch._foreach_add_(self.parameters, gradients, alpha=-self.recipe.rate)

    def step_at(self, index: torch.Tensor, loss: Loss = loss_of) -> None:
        """Takes a step on the batch that a tensor on the card names, as a graph must."""
        if self.recipe.channels_last:
            stored = self.images.movedim(2, -1)
            images = stored.index_select(0, index)[0].movedim(-1, 1)
        else:
            images = self.images.index_select(0, index)[0]
        self.step(images, self.labels.index_select(0, index)[0], loss)

    def reset(self) -> None:
        self.random.manual_seed(self.recipe.seed)
        with torch.no_grad():
            torch._foreach_copy_(self.parameters, self.initial)

    def train(self, steps: int) -> None:
        self.reset()
        # Otherwise every backward pass would wait for autograd's one other thread.
        with torch.autograd.set_multithreading_enabled(False):
            for step in range(steps):
                self.step(*self.batch(step))

    def changes(self) -> list[list[float]]:
        """How far each layer's weights, and then its bias, have moved."""
        pairs = zip(self.parameters, self.initial, strict=True)
        return [(p - q).flatten().tolist() for p, q in pairs]


def eager(models: Sequence[Model]) -> Train:
    def train(steps: int) -> None:
        for model in models:
            model.train(steps)

    return train


@contextlib.contextmanager
def forked(streams: Sequence[torch.cuda.Stream]) -> Iterator[None]:
    """Work on `streams` follows the current stream's so far, and precedes its next."""
    main = torch.cuda.current_stream()
    for stream in streams:
        stream.wait_stream(main)
    try:
        yield
    finally:
        torch.cuda.set_stream(main)
        for stream in streams:
            main.wait_stream(stream)


def on_threads(models: Sequence[Model]) -> Train:
    streams = [torch.cuda.Stream() for _ in models]

    def train(steps: int) -> None:
        def one(model: Model, stream: torch.cuda.Stream) -> None:
            with torch.cuda.stream(stream):
                model.train(steps)

        with forked(streams), ThreadPoolExecutor(len(models)) as pool:
            list(pool.map(one, models, streams))  # Raises what a thread raised.

    return train


class Replay:
    """A step as a CUDA graph on a stream of its own. It counts off its batches."""

    def __init__(self, step: Callable[[torch.Tensor], None], batches: int) -> None:
        def counted() -> None:
            step(self.index)
            self.index.copy_(self.following.index_select(0, self.index))

        self.step = step  # The graph holds no reference to the step's tensors.
        self.index = torch.zeros(1, dtype=torch.int64, device="cuda")
        self.following = torch.arange(batches, device="cuda").roll(-1)
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            for _ in range(2):  # Choosing algorithms and compiling can't be captured.
                counted()
            self.stream.synchronize()
            self.graph.capture_begin()
            counted()
            self.graph.capture_end()


def replaying(replays: Sequence[Replay], reset: Callable[[], None]) -> Train:
    def train(steps: int) -> None:
        reset()
        for replay in replays:
            replay.index.zero_()
        with forked([replay.stream for replay in replays]):
            for _ in range(steps):
                for replay in replays:
                    torch.cuda.set_stream(replay.stream)
                    replay.graph.replay()

    return train


def as_graphs(models: Sequence[Model], loss: Loss = loss_of) -> Train:
    def reset() -> None:
        for model in models:
            model.reset()

    replays = [
        Replay(functools.partial(model.step_at, loss=loss), model.recipe.batches)
        for model in models
    ]
    return replaying(replays, reset)


def as_one_graph(fn: Callable[..., Any], *inputs: object) -> streamlab.Parallelized:
    fast = streamlab.parallelize(fn, *inputs)
    if not fast.report.is_graph:
        raise peer.Unsupported(f"parallelize made no graph: {fast.report.reason}")
    return fast


def parallelized(models: Sequence[Model]) -> Train:
    """One call of streamlab.parallelize takes a step of every model."""
    indices = torch.arange(models[0].recipe.batches, device="cuda").split(1)

    def step_all(index: torch.Tensor) -> None:
        for model in models:
            model.step_at(index)

    fast = as_one_graph(step_all, indices[0])

    def train(steps: int) -> None:
        for model in models:
            model.reset()
        for step in range(steps):
            fast(indices[step % len(indices)])

    return train


def prefetched(models: Sequence[Model]) -> Train:
    """The same for generated input. A thread makes and uploads each model's batches."""

    def step_all(*batches: Tensors) -> None:
        for model, (images, labels) in zip(models, batches):
            model.step(images, labels)

    fast = as_one_graph(step_all, *(model.batch(0) for model in models))

    def loader(model: Model, steps: int) -> Iterator[Tensors]:
        model.reset()
        made = (model.new_batch() for _ in range(steps))
        return streamlab.prefetch(made, read_ahead=True)

    def train(steps: int) -> None:
        for batches in zip(*[loader(model, steps) for model in models], strict=True):
            fast(*batches)

    return train


def vmapped(models: Sequence[Model]) -> Train:
    """All models in each launch, as grouped convs, in one graph."""
    initial = [
        torch.stack(same) for same in zip(*(m.initial for m in models), strict=True)
    ]
    stacked = [p.clone() for p in initial]
    for i, model in enumerate(models):
        model.parameters = [p[i] for p in stacked]
    images = torch.stack([m.images for m in models], dim=1)
    labels = torch.stack([m.labels for m in models], dim=1)
    rates = torch.tensor([m.recipe.rate for m in models], device="cuda")
    gradients_of = torch.vmap(torch.func.grad(loss_of))

    def step(index: torch.Tensor) -> None:
        gradients = gradients_of(
            stacked, images.index_select(0, index)[0], labels.index_select(0, index)[0]
        )
        for p, gradient in zip(stacked, gradients, strict=True):
            p.addcmul_(gradient, rates.view(-1, *[1] * (p.dim() - 1)), value=-1)

    return replaying(
        [Replay(step, len(images))], lambda: torch._foreach_copy_(stacked, initial)
    )


def serve(
    recipe: Recipe, weights: list[torch.Tensor], device: int, parent: Connection
) -> None:
    """A child makes its own stream, since one can't be handed over."""
    peer.die_with_parent()
    torch.cuda.set_device(device)
    torch.set_num_threads(1)
    torch.backends.cudnn.benchmark = True
    with torch.cuda.stream(torch.cuda.Stream()):
        model = Model(recipe)
        model.parameters = weights
        model.train(1)
        torch.cuda.synchronize()
        parent.send(None)
        while (steps := parent.recv()) is not None:
            model.train(steps)
            issued = time.monotonic()
            torch.cuda.synchronize()
            parent.send(issued)


class InProcesses:
    """A child for each model trains weights that the parent put on the GPU.

    That needs CUDA IPC, and no share_memory_(). The parent must outlive them.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        # Not fork: CUDA has started.
        spawn = torch.multiprocessing.get_context("spawn")
        torch.cuda.synchronize()  # No child's stream waits for the parent's.
        self.pipes, self.children = [], []
        for model in models:
            ours, theirs = spawn.Pipe()
            device = torch.cuda.current_device()
            arguments = model.recipe, model.parameters, device, theirs
            self.children.append(
                spawn.Process(target=serve, args=arguments, daemon=True)
            )
            self.children[-1].start()
            theirs.close()  # Or a child's death would go unnoticed.
            self.pipes.append(ours)
        self.gather()

    def tell(self, message: object) -> None:
        for pipe in self.pipes:
            pipe.send(message)

    def gather(self) -> list[Any]:
        return [pipe.recv() for pipe in self.pipes]

    def train(self, steps: int) -> float:
        """Returns when the last child had issued its last step."""
        torch.cuda.synchronize()  # The parent may still be using the weights.
        self.tell(steps)
        issued: float = max(self.gather())
        return issued

    def close(self) -> None:
        self.tell(None)
        for child in self.children:
            child.join()
