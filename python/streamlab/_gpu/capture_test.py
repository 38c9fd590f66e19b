import unittest
from unittest import mock

import torch

from streamlab._gpu.capture import issue
from streamlab._program.planner import Step, StreamPlan


class IssueTest(unittest.TestCase):
    def issue(self, steps):
        """Returns what was asked of CUDA."""
        log, current = [], []

        def make_stream(number):
            def record():
                log.append(f"record {number}")
                return len(log) - 1

            def wait(event):
                log.append(f"{number} waits for {log[event]} after {log[event - 1]}")

            return mock.Mock(number=number, record_event=record, wait_event=wait)

        def run(task):
            log.append(f"task {task} on {current[-1].number}")

        replay = mock.Mock(release=lambda region: log.append(f"release {region}"))
        with mock.patch.object(torch.cuda, "set_stream", current.append):
            plan = StreamPlan(steps, 2, 0, 0)
            issue(replay, plan, [make_stream(0), make_stream(1)], run)
        return log

    def test_a_wait_is_for_its_step_and_comes_before_any_release(self):
        steps = [Step(1, 1, [], []), Step(2, 1, [], []), Step(0, 0, [0], [5])]
        self.assertEqual(
            self.issue(steps),
            [
                "task 1 on 1",
                "record 1",
                "task 2 on 1",
                "0 waits for record 1 after task 1 on 1",
                "release 5",
                "task 0 on 0",
            ],
        )
