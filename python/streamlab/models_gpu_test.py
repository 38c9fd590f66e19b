"""Models are taken as they come, and so is the process around them."""

import copy
import threading

import torch
from torch import nn

import streamlab
from streamlab._gpu import driver
from streamlab.twins_gpu_test import OnGpu, Twins, program


class Forking(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(3))
        self.streams = [torch.cuda.Stream() for _ in self.layers]

    def forward(self, x):
        results, main = [], torch.cuda.current_stream()
        for layer, stream in zip(self.layers, self.streams):
            stream.wait_stream(main)
            with torch.cuda.stream(stream):
                results.append(layer(x).tanh())
        for stream in self.streams:
            main.wait_stream(stream)
        return torch.cat(results)


class ModelsTest(Twins, OnGpu):
    def assert_taken(self, fn, *shape):
        fast = self.parallelize(fn, self.rand(*shape))
        for _ in range(3):
            self.assert_same(fast(x := self.rand(*shape)), fn(x))
        self.assertEqual((self.graph_calls(fast), self.warned()), (3, []))
        return fast

    def test_host_constants_are_captured(self):
        grid, order = torch.arange(8.0), torch.tensor([3, 0, 1])

        def fn(x):
            x = x - torch.as_tensor([0.5] * 8, device=x.device) + grid.to(x.device)
            x[1] = 3
            x[0, 0], x[[2, 3], 1], x[x > 6] = 4, 5, 6
            changed = (torch.arange(8) * 2).to(x, non_blocking=True).add_(1)
            x[2] = grid
            return x[order] * changed + x[:3, [0]] + grid.type_as(x), x.new_tensor(2)

        self.assert_taken(fn)
        with torch.inference_mode():
            self.assert_taken(fn)

    def test_a_host_tensor_that_changes_is_uploaded_again(self):
        def make():
            grid = torch.ones(8)
            return program(lambda x: x + grid.cuda(), grid=grid)

        self.run_twins(make, lambda p, index: index == 3 and p.grid.add_(1))

    def test_a_draw_on_the_host_costs_the_graph_only_if_it_is_used(self):
        def make(is_training):
            def fn(x):
                chance = torch.rand([])
                return x if is_training and chance < 0.5 else x.sin()

            return program(fn)

        self.assertEqual(self.graph_calls(self.run_twins(lambda: make(False))), 8)
        self.run_twins(lambda: make(True))
        self.assert_warned_once("draws a random number on the host")
        self.run_twins(lambda: program(lambda x: (x.sin(), torch.rand(2))))
        self.assert_warned_once("draws a random number on the host")

    def test_fused_attention_layers_are_planned(self):
        model = nn.Transformer(64, 4, 2, 2, 128, batch_first=True).cuda().eval()
        with torch.no_grad():
            fast = self.assert_taken(lambda x: model(x, x + 1), 2, 10, 64)
        self.assertNotRegex(fast.report.reason, "dispatcher|other results")

    def test_an_lstm_with_dropout_draws_what_it_would(self):
        def make():
            torch.manual_seed(1)
            lstm = nn.LSTM(8, 8, 2, dropout=0.5).cuda()
            model = nn.ModuleList([lstm, nn.Dropout()])
            model.forward = lambda x: lstm(model[1](x))[0]
            return self.trainer(model=model)

        inputs, seen = [self.rand(5, 2, 8) for _ in range(10)], []
        for is_ours in True, False:
            made = make()
            fn = self.parallelize(made.fn, inputs[0]) if is_ours else made.fn
            losses = []
            for index, x in enumerate(inputs):
                if index == 6:
                    torch.manual_seed(1)
                losses.append(fn(x).detach())
            seen.append((losses, copy.deepcopy(made.state())))
            if is_ours:
                self.assertGreaterEqual(self.graph_calls(fn), 7)
        self.assert_same(*seen)

    def test_a_module_may_fork_its_own_streams(self):
        model = Forking().cuda().requires_grad_(False)
        self.assert_taken(model)

        def with_device_waits(x):
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                y = x.sin()
                torch.cuda.synchronize()
            return y + 1

        self.assert_taken(with_device_waits)

    def test_its_own_streams_stay_ordered_with_the_callers_work_on_them(self):
        side, table = torch.cuda.Stream(), torch.zeros(8, device="cuda")

        def fn(x):
            torch.cuda.current_stream().wait_stream(side)
            return x + table

        fast, x = self.parallelize(fn, self.rand()), self.rand()
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(100_000_000)
            table.fill_(1)
        self.assert_same(fast(x), x + 1)
        self.assertEqual(self.graph_calls(fast), 1)

    def test_a_function_that_times_itself_runs_itself(self):
        end = torch.cuda.Event(enable_timing=True)
        self.parallelize(lambda x: (x.sin(), end.record()), self.rand())
        self.assert_warned_once("timing events")

    def test_other_threads_go_on_while_new_shapes_are_planned(self):
        model, stop, errors, rounds = self.net().eval(), threading.Event(), [], []
        graph, counter = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
        with torch.cuda.graph(graph):
            counter.add_(1)

        def serve():
            try:
                while not stop.is_set():
                    x = torch.randn(len(rounds) % 50 + 1, 64, device="cuda")
                    (x @ x.T).sum().item(), x.cpu().cuda()
                    graph.replay()
                    torch.cuda.synchronize()
                    rounds.append(None)
            except Exception as error:  # noqa: BLE001
                errors.append(error)

        thread = threading.Thread(target=serve)
        thread.start()
        try:
            with torch.no_grad():
                fast = self.parallelize(model, self.rand())
                for rows in 5, 6, 7:
                    self.assert_same(fast(x := self.rand(rows, 8)), model(x))
        finally:
            stop.set()
            thread.join()
        self.assertEqual((errors, self.graph_calls(fast)), ([], 3))
        self.assertEqual(counter.item(), len(rounds))

    def test_a_new_thread_may_make_its_first_call_to_a_graph(self):
        fast, x, results = self.assert_taken(torch.sin), self.rand(), []
        thread = threading.Thread(target=lambda: results.append(fast(x)))
        thread.start()
        thread.join()
        self.assert_same(results, [x.sin()])

    def test_graphs_are_captured_with_the_callers_priority(self):
        with torch.cuda.stream(torch.cuda.Stream(priority=-2)):
            fast = self.assert_taken(torch.sin)
        (streams,) = fast._backend._streams.values()
        self.assertEqual({driver.kind_of(s).priority for s in streams.all}, {-2})

    def test_setting_up_launches_nothing_on_another_stream(self):
        made, x = self.trainer(), self.rand()
        activities = [torch.profiler.ProfilerActivity.CUDA]
        with torch.profiler.profile(activities=activities) as profile:
            streamlab.parallelize(made.fn, x)
        events = profile.profiler.kineto_results.events()
        eager = {e.correlation_id() for e in events if "LaunchKernel" in e.name()}
        streams = {
            event.device_resource_id()
            for event in events
            if event.device_type() == torch.autograd.DeviceType.CUDA
            and event.correlation_id() in eager
        }
        self.assertEqual(len(streams), 1)
