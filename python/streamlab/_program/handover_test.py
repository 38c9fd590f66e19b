import copy
import unittest

import torch
from torch import nn

from streamlab import CaptureError
from streamlab._program.handover import Handover
from streamlab._program.recorder import Recorder
from streamlab._program.replay import replaying
from streamlab._program.state import LiveState

CPU = torch.device("cpu")


class Replayed:
    """What a Launcher does, with a serial replay on the CPU for its graph."""

    def __init__(self, fn, x):
        self.fn, self.x, self.replays = fn, x.clone(), 0
        with LiveState(CPU) as state:
            fn(self.x), fn(self.x)
            before, recorder = state.bindings(), Recorder(CPU)
            with state.watching_gradients() as used, recorder.recording():
                fn(self.x)
            after = state.bindings()
            changed = {s: t for s, t in after.items() if t is not before.get(s)}
            self.views = {slot: recorder.result(t) for slot, t in changed.items()}
            self.program = recorder.finish()
            self.handover = Handover(self.program, state, before, after, used)
            self.handover.check_replacements(after, [self.x])

    def __call__(self, x):
        if not self.handover.prepare():
            return self.fn(x)
        self.replays += 1
        self.x.copy_(x)
        with replaying(self.program) as replay:
            for index in range(len(self.program.operators)):
                replay.run(index)
            left = [replay.build(self.views.get(slot)) for slot in self.handover.left]
        return self.handover.finish(left)


def momentum_step(model):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, dampening=0.5)

    def step(x):
        model(x).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def scaled_step(model):
    optimizer = torch.optim.SGD(model.parameters(), 0.1, fused=True)
    scaler = torch.amp.GradScaler("cpu", growth_interval=2)

    def step(x):
        optimizer.zero_grad()
        scaler.scale(model(x).square().sum()).backward()
        scaler.step(optimizer)
        scaler.update()

    return step


def accumulating_step(model):
    return lambda x: model(x).sum().backward()


def replacing_step(model):
    model.register_buffer("total", torch.zeros(2))
    return lambda x: setattr(model, "total", model.total + x)


class HandoverTest(unittest.TestCase):
    def test_n_calls_equal_n_plain_calls(self):
        torch.manual_seed(0)
        for make, replays in [
            (momentum_step, 5),
            (scaled_step, 5),
            (accumulating_step, 6),
            (replacing_step, 6),
        ]:
            ours = nn.Linear(2, 2)
            models = ours, copy.deepcopy(ours)
            fast, plain = Replayed(make(ours), torch.ones(2)), make(models[1])
            for index, x in enumerate(torch.randn(6, 2)):
                fast(x), plain(x)
                states = [[m.state_dict(), m.weight.grad] for m in models]
                torch.testing.assert_close(*states, rtol=0, atol=0, msg=make.__name__)
                for model in models if index == 3 else ():
                    model.zero_grad()
            self.assertEqual(fast.replays, replays, make.__name__)

    def test_only_a_gradient_that_the_step_would_use_needs_a_plain_call(self):
        model, other, x = nn.Linear(2, 2), nn.Linear(2, 2), torch.ones(2)
        step = momentum_step(model)
        step(x)
        fast = Replayed(lambda x: step(other(x).detach()), x)
        for module in other, model:
            module(x).sum().backward()
            fast(x)
            self.assertEqual(fast.replays, 1)

    def test_a_changed_rate_is_an_error_even_after_loading_a_checkpoint(self):
        model, x = nn.Linear(2, 2), torch.ones(2)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        fast = Replayed(lambda x: (model(x).sum().backward(), optimizer.step()), x)
        optimizer.load_state_dict(optimizer.state_dict())
        fast(x)
        optimizer.param_groups[0]["lr"] = 0.2
        self.assertRaisesRegex(RuntimeError, "learning rate", fast, x)

    def test_a_replacement_that_cannot_be_copied_back_is_refused(self):
        module = nn.Module()
        module.a, module.b = torch.ones(1), torch.ones(1)

        def keeps_its_input(x):
            _, module.a = x - module.a, x.detach()

        def shifts(x):
            module.a, module.b = x + module.a + module.b, module.a

        def grows(x):
            module.a = torch.cat([module.a, x])

        for fn in keeps_its_input, shifts, grows:
            self.assertRaisesRegex(
                CaptureError, "in place", Replayed, fn, torch.zeros(1)
            )
            self.assertEqual((module.a.tolist(), module.b.tolist()), ([1], [1]))
