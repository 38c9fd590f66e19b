import importlib.util
import random
import unittest

import torch

from streamlab._program.planner import make_plans
from streamlab._program.recorder import Recorder
from streamlab._program.replay import replaying
from streamlab._tensors import same_bits


def random_order(predecessors, generator):
    """Often runs a task as early as it may, which is what exposes a lost edge."""
    pending = [len(earlier) for earlier in predecessors]
    successors = [[] for _ in pending]
    for task, earlier in enumerate(predecessors):
        for source in earlier:
            successors[source].append(task)
    ready = [task for task, count in enumerate(pending) if not count]
    while ready:
        task = ready.pop(generator.choice([-1, generator.randrange(len(ready))]))
        yield task
        for later in successors[task]:
            pending[later] -= 1
            if not pending[later]:
                ready.append(later)


@unittest.skipUnless(importlib.util.find_spec("torchvision"), "needs torchvision")
class ReplayTest(unittest.TestCase):
    def check(self, fn, model, min_width):
        """Any allowed order, and each plan's with its releases, gives fn's bits."""
        state, cpu = list(model.state_dict().values()), torch.device("cpu")
        start = [tensor.clone() for tensor in state]

        def reset():
            torch.manual_seed(0)
            for tensor, value in zip(state, start):
                tensor.copy_(value)

        reset()
        expected = [t.clone() for t in [fn(), *state]]
        reset()
        recorder = Recorder(cpu)
        with recorder.recording():
            output = recorder.result(fn())
        program = recorder.finish()
        plans = make_plans(program)
        count = len(program.operators)
        self.assertGreater(count * 1e5 / plans.critical_path_ns, min_width)
        orders = [
            [
                (task, [])
                for task in random_order(plans.predecessors, random.Random(seed))
                if task < count  # The rest are joins.
            ]
            for seed in range(3)
        ]
        self.assertNotEqual(orders[0], sorted(orders[0]))
        for plan in plans.parallel[0], make_plans(program, greedy=True).parallel[0]:
            orders.append([(step.task, step.releases) for step in plan.steps])
        for order in orders:
            self.assertCountEqual([task for task, _ in order], range(count))

            reset()
            with replaying(program) as replay:
                for task, releases in order:
                    for region in releases:
                        replay.release(region)
                    replay.run(task)
                results = [replay.build(output), *state]
            self.assertTrue(all(map(same_bits, results, expected)))

    def model(self, name):
        torch.manual_seed(0)
        old = name in ("googlenet", "inception_v3")
        options = {"aux_logits": False, "init_weights": False} if old else {}
        models = importlib.import_module("torchvision.models")
        return models.get_model(name, num_classes=10, **options)

    def test_inference(self):
        for name, width in [
            ("googlenet", 2),
            ("inception_v3", 1.5),
            ("squeezenet1_0", 1.2),
            ("shufflenet_v2_x0_5", 1.05),
        ]:
            with self.subTest(name), torch.no_grad():
                model, x = self.model(name).eval(), torch.randn(1, 3, 80, 80)
                self.check(lambda m=model, x=x: m(x), model, width)

    def test_training(self):
        for name, width, kind in [
            ("googlenet", 2, "foreach"),
            ("resnet18", 1.3, "fused"),
        ]:
            model, x = self.model(name), torch.randn(2, 3, 64, 64)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, **{kind: True})

            def step(model=model, x=x, optimizer=optimizer):
                optimizer.zero_grad()
                loss = model(x).square().mean()
                loss.backward()
                optimizer.step()
                return loss.detach()

            with self.subTest(name):
                self.check(step, model, width)
