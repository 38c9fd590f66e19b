"""Tests `streamlab.offload`. With no GPU they run under `streamlab.check`, on its stand-in."""

import contextlib
import copy
import gc
import io
import itertools
import linecache
import math
import random
import re
import sys
import tempfile
import threading
import unittest
import weakref
from pathlib import Path
from unittest import mock

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune

import streamlab
from streamlab._offload import link
from streamlab._offload.tensor import Offloaded
from streamlab._tensors import same_bits

HAS_GPU = torch.cuda.is_available()
WIDTH = 64
LAYER_BYTES = 4 * WIDTH * WIDTH


def chain(layers=8, width=WIDTH, dtype=torch.float32):
    parts = [(nn.Linear(width, width), nn.Tanh()) for _ in range(layers)]
    return nn.Sequential(*itertools.chain(*parts)).to(dtype)


def rows(width=WIDTH, dtype=torch.float32):
    return torch.randn(5, width).to("cuda", dtype)


def weight_bytes(model):
    return sum(x.nbytes for x in (*model.parameters(), *model.buffers()))


def store_of(model):
    return model._streamlab_offload.store


def slow_bus(model):
    """Has the planner take the bus for the limit, so that packing pays."""
    store = store_of(model)
    store._bus_rate, store._unpack_rate = 1e-4, 1e3


class Tied(nn.Module):
    """It reads weights in every way but through their own modules' forward."""

    def __init__(self):
        super().__init__()
        self.embed, self.body = nn.Embedding(100, WIDTH), chain(4)
        self.head = nn.Linear(WIDTH, 100, bias=False)
        self.head.weight = self.embed.weight
        self.packed = nn.Parameter(torch.randn(3, WIDTH, WIDTH) / 8)
        self.register_buffer("table", torch.randn(50, WIDTH))
        self.aside = [self.body[2].weight]

    def forward(self, tokens):
        x = self.embed(tokens.to(self.embed.weight.device)) + self.table[: len(tokens)]
        first, second, third = self.packed.unbind()
        x = self.body(x @ first.T) + functional.linear(x, self.aside[0])
        x = torch.einsum("ab,cb->ac", x, second) + third.reshape(-1)[5 : 5 + WIDTH]
        return self.head(x + self.packed.new_ones(WIDTH))


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.experts, self.last = chain(2), chain(8)[::2], chain(2)

    def forward(self, x, chosen):
        x = self.first(x)
        for i in chosen:
            x = x + self.experts[i](x)
        return self.last(x) if len(chosen) % 3 else x


class OffloadCase(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        if not HAS_GPU:
            self.enterContext(streamlab.check())
        self.enterContext(torch.no_grad())

    def pair(self, model, share=0.5, **options):
        """Returns the model offloaded, and a copy of it on the card."""
        resident = copy.deepcopy(model).cuda().eval()
        budget = int(share * weight_bytes(model))
        self.assertIs(
            streamlab.offload(model.eval(), budget, progress=False, **options), model
        )
        self.assertGreater(model.offload_report.streamed_bytes, 0)
        return model, resident

    def assert_same(self, found, wanted):
        self.assertIs(type(found), torch.Tensor)
        self.assertEqual((found.dtype, found.shape), (wanted.dtype, wanted.shape))
        self.assertEqual(found.stride(), wanted.stride())
        self.assertTrue(same_bits(found, wanted))

    def assert_calls_agree(self, model, resident, *args, calls=5):
        for _ in range(calls):
            self.assert_same(model(*args), resident(*args))


class ResultsTest(OffloadCase):
    def test_tied_weights_buffers_and_reads_from_anywhere(self):
        for mode in torch.no_grad, torch.inference_mode, torch.enable_grad:
            model, resident = self.pair(Tied(), 0.6)
            self.assertIs(model.head.weight, model.embed.weight)
            with self.subTest(mode=mode.__name__), mode():
                self.assert_calls_agree(model, resident, torch.arange(7))

    def test_calls_that_skip_blocks_and_choose_experts(self):
        model, resident = self.pair(Experts(), 0.35)
        draw = random.Random(0)
        for _ in range(25):
            chosen = draw.choices(range(8), k=draw.randrange(5))
            self.assert_calls_agree(model, resident, rows(), chosen, calls=1)
        self.assert_same(model.last(x := rows()), resident.last(x))

    def test_convolutions_keep_their_memory_format(self):
        parts = [(nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16)) for _ in range(6)]
        net = nn.Sequential(*itertools.chain(*parts))
        model, resident = self.pair(net.to(memory_format=torch.channels_last), 0.7)
        x = torch.randn(2, 16, 20, 20).cuda()
        self.assert_calls_agree(model, resident, x)
        self.assert_calls_agree(model.train(), resident.train(), x, calls=2)
        self.assert_calls_agree(model.eval(), resident.eval(), x, calls=1)

    def test_fused_and_recurrent_layers(self):
        class Mixed(nn.Module):
            def __init__(self):
                super().__init__()
                self.rnn = nn.LSTM(WIDTH, WIDTH, batch_first=True)
                layer = nn.TransformerEncoderLayer(WIDTH, 4, 128, batch_first=True)
                self.encoder = nn.TransformerEncoder(layer, 5)

            def forward(self, x):
                return self.encoder(self.rnn(x)[0])

        model, resident = self.pair(Mixed(), 0.6)
        for mode in torch.no_grad, torch.inference_mode:
            with mode():
                self.assert_calls_agree(model, resident, rows()[None], calls=3)

    def test_autocast_keeps_no_more_than_one_converted_weight(self):
        model, resident = self.pair(chain())
        for mode in torch.no_grad, torch.inference_mode, torch.enable_grad:
            with mode(), torch.autocast("cuda", torch.bfloat16):
                self.assert_calls_agree(model, resident, rows(), calls=2)
                model[0].weight @ rows().T
                self.assertFalse(torch.is_autocast_cache_enabled())
            self.assertTrue(torch.is_autocast_cache_enabled())

    def test_packed_weights_give_every_bit_pattern_back(self):
        net = chain(width=512, dtype=torch.bfloat16)
        patterns = torch.arange(-(2**15), 2**15, 7).to(torch.int16)
        for layer in net[::2]:
            layer.weight.view(-1)[: len(patterns)] = patterns.view(torch.bfloat16)
        model, resident = self.pair(net)
        slow_bus(model)
        self.assert_calls_agree(model, resident, rows(512, torch.bfloat16))
        self.assertGreater(model.offload_report.packing_saving, 0.15)
        for mine, theirs in zip(model[::2], resident[::2]):
            self.assert_same(mine.weight.clone(), theirs.weight.clone())
        streamlab.undo_offload(model)
        for found, wanted in zip(model.parameters(), resident.parameters()):
            self.assertTrue(same_bits(found, wanted))

    def test_packing_can_be_turned_off(self):
        model, resident = self.pair(chain(8, 256, torch.bfloat16), pack=False)
        slow_bus(model)
        self.assert_calls_agree(model, resident, rows(256, torch.bfloat16))
        self.assertEqual(model.offload_report.packing_saving, 0)

    def test_calls_from_other_streams_and_threads(self):
        model, resident = self.pair(chain())
        x, found = rows(), []
        wanted = resident(x)
        torch.cuda.synchronize()

        def work():
            with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
                found.extend([model(x), model[2:](model[:2](x)), model(x)])

        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        found.append(model(x))
        for thread in threads:
            thread.join()
        torch.cuda.synchronize()
        self.assertEqual(len(found), 10)
        for y in found:
            self.assert_same(y, wanted)

    def test_no_result_lies_in_a_slot(self):
        model, resident = self.pair(chain())
        aten = torch.ops.aten
        ways = [
            lambda w: w.contiguous(),
            lambda w: w.to("cuda"),
            lambda w: aten._unsafe_view(w, (-1,)),
            lambda w: aten.unsafe_split(w, 8)[3],
            lambda w: w.view(torch.complex64).conj()[1:].imag,
            lambda w: w.view(torch.int16)[3, 1::2],
        ]
        pairs = [
            (way(mine.weight), way(theirs.weight))
            for way in ways
            for mine, theirs in zip(model[::2], resident[::2])
        ]
        model(rows())
        for found, wanted in pairs:
            self.assert_same(found.clone(), wanted.clone())

    def test_an_input_of_another_subclass_still_gets_its_turn(self):
        class Marked(torch.Tensor):
            pass

        model, resident = self.pair(chain())
        x = rows().as_subclass(Marked)
        self.assertIs(type(y := model(x)), Marked)
        self.assertTrue(torch.equal(y, resident(x)))

    def test_an_input_with_gaps(self):
        model, resident = self.pair(chain())
        for layer in *model[::2], *resident[::2]:
            layer.bias = None
        for count in 1, 7:
            x = torch.randn(count, 5, WIDTH).cuda().transpose(0, 1)
            self.assert_calls_agree(model, resident, x, calls=1)

    def test_a_traced_function_reads_the_weight_and_not_its_slot(self):
        model, resident = self.pair(chain())
        traced = [torch.jit.trace(layer, rows(), check_trace=False) for layer in model]
        self.assert_same(nn.Sequential(*traced)(x := rows()), resident(x))

    def test_a_sparse_result_has_values_of_its_own(self):
        model, resident = self.pair(chain())
        places = torch.arange(WIDTH)[None].cuda()
        made = [torch.sparse_coo_tensor(places, x.weight[0]) for x in model[::2]]
        for sparse, layer in zip(made, resident[::2]):
            self.assertTrue(torch.equal(sparse.to_dense(), layer.weight[0]))

    def test_a_forward_of_the_models_own_is_learnt_too(self):
        net = chain()
        net.forward = lambda x, forward=net.forward: forward(x)
        streamlab.offload(net, 4 * LAYER_BYTES, progress=False)(rows())
        self.assertGreater(net.offload_report.predicted_ms, 0)

    def test_weights_of_two_models_in_one_operator(self):
        (a, resident_a), (b, resident_b) = self.pair(chain()), self.pair(chain())
        self.assert_same(
            a[0].weight @ b[2].weight, resident_a[0].weight @ resident_b[2].weight
        )

    def test_weights_mapped_from_a_file(self):
        net = chain()
        with tempfile.TemporaryDirectory() as folder:
            torch.save(net.state_dict(), path := Path(folder, "weights.pt"))
            saved = path.read_bytes()
            net.load_state_dict(torch.load(path, mmap=True), assign=True)
            model, resident = self.pair(net)
            self.assertEqual(path.read_bytes(), saved)
        self.assert_calls_agree(model, resident, rows())

    @unittest.skipIf(HAS_GPU, "only the stand-in shows the prefetcher's waits")
    def test_the_check_would_find_either_wait_missing(self):
        self.doCleanups()
        for wait in "wait", "release":
            with (
                contextlib.redirect_stderr(io.StringIO()),
                self.assertRaisesRegex(streamlab.CheckError, "race"),
                streamlab.check(),
                mock.patch.object(link.Link, wait),
            ):
                self.pair(chain())[0](rows())


class ChangesTest(OffloadCase):
    def learnt_pair(self):
        model, resident = self.pair(chain(8, 256, torch.bfloat16))
        self.x = rows(256, torch.bfloat16)
        slow_bus(model)
        self.assert_calls_agree(model, resident, self.x)
        self.assertGreater(model.offload_report.packing_saving, 0)
        return model, resident

    def test_load_state_dict_and_packing_again(self):
        model, resident = self.learnt_pair()
        other = chain(8, 256, torch.bfloat16).state_dict()
        model.load_state_dict(other)
        resident.load_state_dict(other)
        self.assert_calls_agree(model, resident, self.x)
        self.assertGreater(model.offload_report.packing_saving, 0)

    def test_each_way_of_merging_in_place(self):
        def through_data(layer, delta):
            layer.weight.data += delta

        def through_state_dict(layer, delta):
            layer.state_dict()["weight"][3:] += delta[3:]

        def low_rank(layer, delta):
            layer.weight.T.addmm_(delta[:, :4], delta[:4])

        def replacing(layer, delta):
            layer.weight = nn.Parameter(layer.weight + delta)

        model, resident = self.learnt_pair()
        for merge in through_data, through_state_dict, low_rank, replacing:
            for i in range(0, 16, 2):
                delta = torch.randn(256, 256).to(self.x) / 16
                merge(model[i], delta)
                merge(resident[i], delta)
            with self.subTest(merge.__name__):
                self.assert_calls_agree(model, resident, self.x, calls=2)

    def test_a_buffer_that_each_call_writes(self):
        class Cache(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = chain(8, 256)
                self.register_buffer("past", torch.randn(256, 256))

            def forward(self, x):
                self.past[:5] += self.body(x)
                return x @ self.past

        model, resident = self.pair(Cache().bfloat16())
        slow_bus(model)
        self.assert_calls_agree(model, resident, rows(256, torch.bfloat16), calls=6)
        self.assertGreater(model.offload_report.packing_saving, 0)

    def test_batch_norm_on_the_rows_of_a_buffer(self):
        net = chain()
        for i in range(4):
            net.register_buffer(f"stats{i}", torch.ones(WIDTH, WIDTH))
        model, resident = self.pair(net, 0.2)
        x = rows()
        for stats in *model.buffers(), *resident.buffers():
            functional.batch_norm(x, stats[0], stats[1], training=True)
        model(x)
        for found, wanted in zip(model.buffers(), resident.buffers()):
            self.assert_same(found.clone(), wanted)

    def test_cuda_moves_a_layer_that_was_added(self):
        model, _ = self.pair(chain())
        self.assertTrue(model.append(nn.Linear(WIDTH, 2)).cuda()[-1].weight.is_cuda)

    def test_a_saved_state_dict_has_plain_tensors_on_the_host(self):
        model, resident = self.learnt_pair()
        torch.save(model.state_dict(), file := io.BytesIO())
        saved = torch.load(io.BytesIO(file.getvalue()))
        self.assertFalse(saved["0.weight"].is_cuda)
        for name, wanted in resident.state_dict().items():
            self.assert_same(saved[name], wanted)
        self.assert_same(copy.deepcopy(model[0])(self.x), resident[0](self.x))
        self.assertEqual(model[0].weight[0].tolist(), resident[0].weight[0].tolist())

    def test_what_can_not_be_done_raises_and_changes_nothing(self):
        model, resident = self.pair(chain())
        weight, other = model[0].weight, torch.zeros(WIDTH, WIDTH).cuda()
        attempts = {
            "other memory": lambda: setattr(weight, "data", other),
            "could reshape": lambda: weight.detach().t_(),
            "aten.set_": lambda: other.set_(weight),
            "aten.add.out": lambda: torch.add(other, other, out=weight.detach()),
            "past the end|out of bounds": lambda: weight.as_strided((5000,), (1,)),
            "no lasting address": weight.data_ptr,
            "can't change its device": model.cpu,
            "type or memory": model.half,
            "copied or pickled": lambda: copy.deepcopy(model),
            "as its .data": lambda: setattr(other, "data", weight.data),
            "already": lambda: streamlab.offload(nn.Sequential(model)),
        }
        for message, attempt in attempts.items():
            errors = RuntimeError, TypeError, ValueError
            with self.subTest(message), self.assertRaisesRegex(errors, message):
                attempt()
        self.assertIs(model.cuda().float().to("cuda"), model)
        model[0].cuda()
        self.assert_calls_agree(model, resident, rows())

    def test_backward_raises(self):
        model, resident = self.pair(Tied(), 0.6)
        tokens = torch.arange(3).cuda()
        with torch.enable_grad():
            for y in model(tokens), model.embed(tokens):
                with self.assertRaisesRegex(RuntimeError, "no backward pass"):
                    y.sum().backward()
            y = model.requires_grad_(False).body(rows().requires_grad_())
            with self.assertRaisesRegex(RuntimeError, "no backward pass"):
                y.sum().backward()
        self.assert_calls_agree(model, resident.requires_grad_(False), tokens)


class BudgetTest(OffloadCase):
    def least_in(self, attempt):
        with self.assertRaisesRegex(ValueError, "too little") as raised:
            attempt()
        return int(re.search(r"device_bytes=(\d+)", str(raised.exception))[1])

    def test_the_least_budget_that_the_error_names_is_exact(self):
        net = chain()
        net[4] = nn.Sequential(nn.Linear(WIDTH, 200), nn.Linear(200, WIDTH))
        resident = copy.deepcopy(net).cuda()
        least = self.least_in(lambda: streamlab.offload(net, 1000))
        with self.assertRaisesRegex(ValueError, r"layer, `4\.0`"):
            streamlab.offload(net, least - 1)
        self.assertFalse(any(x.is_cuda for x in net.parameters()))
        streamlab.offload(net, least, progress=False)
        self.assert_calls_agree(net, resident, rows())

    def test_an_operator_on_many_weights_gets_room_or_names_the_budget(self):
        def stacked(model, count):
            return torch.stack([layer.weight for layer in model[: 2 * count : 2]])

        model, resident = self.pair(chain(12))
        self.assert_calls_agree(model, resident, rows())
        self.assert_same(stacked(model, 5), stacked(resident, 5))
        least = self.least_in(lambda: stacked(model, 9))
        self.assert_calls_agree(model, resident, rows())
        streamlab.offload(streamlab.undo_offload(model), least, progress=False)
        self.assert_same(stacked(model, 9), stacked(resident, 9))

    def test_the_weights_that_pruning_computes_count(self):
        net = chain()
        for layer in net[:6:2]:
            prune.identity(layer, "weight")
        least = self.least_in(lambda: streamlab.offload(net, 0))
        self.assertEqual(least, (3 + 1) * LAYER_BYTES + 8 * 512)

    def test_a_model_that_fits_is_simply_on_the_card(self):
        model = streamlab.offload(chain(), progress=False)
        self.assertIs(type(model[0].weight), nn.Parameter)
        self.assertTrue(model(rows()).is_cuda)
        self.assertIn("whole model is on the card", str(model.offload_report))

    def test_immovable_weights_are_named_before_anything_changes(self):
        class Quantised(torch.Tensor):
            pass

        def holding(tensor):
            module = nn.Module()
            module.register_buffer("odd", tensor)
            return module

        kinds = {
            "`16.odd`.*sparse": holding(torch.eye(3).to_sparse()),
            "`16.odd`.*Quantised": holding(torch.eye(3).as_subclass(Quantised)),
            "`16.weight`.*meta": nn.Linear(2, 2, device="meta"),
            "`16.weight`.*no shape": nn.LazyLinear(2),
        }
        for message, module in kinds.items():
            net = chain().append(module)
            with self.subTest(message), self.assertRaisesRegex(TypeError, message):
                streamlab.offload(net, 4 * LAYER_BYTES)
            self.assertFalse(net[0].bias.is_cuda)
        for budget in "8GB", -1, 0.5:
            with self.assertRaisesRegex(ValueError, "must be a whole number"):
                streamlab.offload(chain(), budget)

    def test_the_report_accounts_for_every_byte(self):
        model, _ = self.pair(chain(12))
        self.assertIn("first call", str(model.offload_report))
        slow_bus(model)
        for _ in range(5):
            model(rows())
        report = model.offload_report
        self.assertEqual(report.weight_bytes, 12 * (LAYER_BYTES + 512))
        self.assertEqual(report.kept_bytes + report.streamed_bytes, report.weight_bytes)
        self.assertLess(report.kept_bytes, report.budget_bytes)
        self.assertEqual(report.uploaded_bytes, report.streamed_bytes)
        self.assertEqual((report.limit, report.note), ("bus", ""))
        self.assertAlmostEqual(
            report.predicted_ms, report.uploaded_bytes / 100, delta=99
        )
        self.assertFalse(math.isnan(report.measured_ms))
        self.assertGreater(report.free_from_bytes, report.budget_bytes)
        self.assertIn("the bus", str(report))

    def test_a_new_order_is_learnt(self):
        model, _ = self.pair(Experts(), 0.35)
        for chosen in [0, 1, 2, 3], [7, 6, 5, 4]:
            for _ in range(12):
                before = store_of(model).surprises
                model(rows(), chosen)
                torch.cuda.synchronize()
            self.assertLessEqual(store_of(model).surprises, before)


class LifetimeTest(OffloadCase):
    def test_undoing_restores_the_same_objects_and_training(self):
        net = Tied()
        net.packed.grad, seen = torch.ones_like(net.packed), []
        net.packed.register_hook(seen.append)
        before, parameters = copy.deepcopy(net), list(net.parameters())
        model, _ = self.pair(net, 0.6)
        model(torch.arange(3))
        model.packed.mul_(2)
        before.packed.mul_(2)
        view = model.packed[0]
        self.assertIs(streamlab.undo_offload(model), net)
        self.assertIs(type(net), Tied)
        self.assertFalse(hasattr(net, "offload_report"))
        for found, wanted in zip(net.parameters(), parameters):
            self.assertIs(found, wanted)
            self.assertIs(type(found), nn.Parameter)
        self.assertEqual(net.packed.grad.sum(), net.packed.numel())
        with torch.enable_grad():
            (y := net(torch.arange(3))).sum().backward()
        self.assertEqual(len(seen), 1)
        self.assert_same(y, before(torch.arange(3)))
        with self.assertRaisesRegex(RuntimeError, "undo_offload has since"):
            view.sum()
        with self.assertRaisesRegex(ValueError, "not a model that"):
            streamlab.undo_offload(net)

    def test_undoing_restores_a_layer_that_has_left_the_model(self):
        model, resident = self.pair(Tied(), 0.6)
        body, table, forward = model.body, model.table, model.forward
        model.body, model.table = nn.Identity(), model.table.clone()
        streamlab.undo_offload(model)
        self.assertTrue(same_bits(body[0].weight, resident.body[0].weight))
        self.assertTrue(same_bits(table, resident.table))
        self.assertIs(type(table), torch.Tensor)
        self.assertFalse(forward(torch.arange(3)).is_cuda)

    def test_a_model_from_the_card_goes_back_there(self):
        with torch.inference_mode():
            net = chain().cuda()
            wanted = net(x := rows())
        streamlab.offload(net, 4 * LAYER_BYTES, progress=False)
        self.assert_same(net(x), wanted)
        net[0] = nn.Sequential(net[0])
        streamlab.undo_offload(net)
        self.assertTrue(all(weight.is_cuda for weight in net.parameters()))

    def test_deleting_the_model_frees_the_store_with_no_collection(self):
        model, _ = self.pair(chain())
        for _ in range(4):
            model(rows())
        store, report = weakref.ref(store_of(model)), model.offload_report
        gc.disable()
        self.addCleanup(gc.enable)
        del model
        self.assertIsNone(store())
        self.assertGreater(report.free_from_bytes, 0)

    def interrupt(self, work, line):
        """Raises KeyboardInterrupt at that line of the package, if `work` gets so far."""
        lines = itertools.count()

        def trace(frame, event, _):
            if "/_offload/" not in frame.f_code.co_filename:
                return None
            # Python itself can't be interrupted as it leaves a `with` or `try` block.
            is_simple = not re.search(
                r"with |try:|finally:|_is_running = False|is_in_call, ",
                linecache.getline(frame.f_code.co_filename, frame.f_lineno),
            )
            if event == "line" and is_simple and next(lines) == line:
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            work()
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(None)
        return False

    def test_ctrl_c_anywhere_in_a_call_leaves_the_model_usable(self):
        model, resident = self.pair(chain(4), 0.7)
        x, stopped = rows(), 0
        for line in range(0, 500, 13):
            stopped += self.interrupt(lambda: model(x), line)
            self.assert_calls_agree(model, resident, x, calls=1)
        self.assertGreater(stopped, 20)

    def test_ctrl_c_while_setting_up_leaves_the_model_as_it_was(self):
        net, x = chain(4), torch.randn(2, WIDTH)
        wanted = net(x)
        for line in itertools.count(0, 29):
            if not self.interrupt(
                lambda: streamlab.offload(net, 3 * LAYER_BYTES, progress=False), line
            ):
                break
            if hasattr(net, "offload_report"):  # Only the return was left.
                streamlab.undo_offload(net)
            self.assertFalse(any(isinstance(p, Offloaded) for p in net.parameters()))
            self.assert_same(net(x), wanted)
        self.assertGreater(line, 300)


class CpuTest(unittest.TestCase):
    def test_it_passes_through(self):
        net, x = chain(), torch.randn(2, WIDTH)
        wanted = net(x)
        self.assertIs(streamlab.offload(net, 1000, device="cpu"), net)
        self.assertIs(type(net), nn.Sequential)
        self.assertTrue(torch.equal(net(x), wanted))
        self.assertIn("on the CPU", str(net.offload_report))
        self.assertFalse(hasattr(streamlab.undo_offload(net), "offload_report"))


if __name__ == "__main__":
    unittest.main()
