#include "experiments/stream_overlap/studies/diagnosis/programs.h"

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/match.h"
#include "experiments/stream_overlap/lib/round_trip.h"

namespace streamlab {
namespace {

Schedule Build(const Transfers& job, bool small) {
  const int64_t total = small ? 1003 : kFloatsPerMib * job.mib * job.tensors;
  const bool up = job.source != Space::kDevice;
  const bool down = job.target != Space::kDevice;
  Schedule s;
  const Range input =
      s.Input("input", job.source, total, {.low = 0, .high = 1});
  const Range output = s.Output("output", job.target, total);
  const Range before = up ? s.Scratch("before", Space::kDevice, total) : input;
  const Range after = down ? s.Scratch("after", Space::kDevice, total) : output;
  const StreamId compute = s.AddStream();
  const StreamId upload = job.pipelined ? s.AddStream() : compute;
  const StreamId download = job.pipelined ? s.AddStream() : compute;
  for (int i = 0; i < job.tensors; ++i) {
    const auto chunk = [&](Range whole) { return whole.Chunk(i, job.tensors); };
    if (up) {
      s.Copy(upload, chunk(input), chunk(before));
      job.pipelined ? s.Wait(compute, s.Record(upload)) : s.HostWait(upload);
    }
    s.Launch(compute, Elementwise(Step::kScramble, job.repeats, chunk(before),
                                  chunk(after)));
    if (down) {
      if (job.pipelined) s.Wait(download, s.Record(compute));
      s.Copy(download, chunk(after), chunk(output));
      if (!job.pipelined && i + 1 < job.tensors) s.HostWait(download);
    }
  }
  s.HostWait(down ? download : compute);
  return s;
}

Schedule Build(const Rounds& job, bool /*small*/) {
  const int64_t blocks = job.kernel.blocks;
  Schedule s;
  const Range output =
      s.Output("blocks", Space::kDevice,
               blocks * job.rounds * (1 + job.branches * job.per_branch));
  const Range value = s.Scratch("value", Space::kPinned, 1);
  const std::vector<StreamId> trunks = s.AddStreams(job.streams);
  const std::vector<StreamId> sides = s.AddStreams(job.branches);
  int64_t launched = 0;
  const auto launch = [&](StreamId stream) {
    s.Launch(stream,
             Spin(job.kernel, output.Slice(blocks * launched++, blocks)));
  };
  for (int round = 0; round < job.rounds; ++round) {
    const StreamId trunk = trunks[round % job.streams];
    if (job.pause_ms > 0) s.Pause(job.pause_ms);
    launch(trunk);
    const EventId fork = sides.empty() ? EventId::kNone : s.Record(trunk);
    for (const StreamId side : sides) {
      s.Wait(side, fork);
      for (int i = 0; i < job.per_branch; ++i) launch(side);
    }
    for (const StreamId side : sides) s.Wait(trunk, s.Record(side));
    if (job.reads_back) {
      s.Copy(trunk, output.Slice(blocks * launched - 1, 1), value);
      s.HostWait(trunk);
    }
  }
  if (!job.reads_back) {
    for (const StreamId trunk : trunks) s.HostWait(trunk);
  }
  return s;
}

Transfers Cured(Transfers job, const std::string& cure) {
  for (Space* space : {&job.source, &job.target}) {
    if (*space == Space::kPageable && absl::StrContains(cure, "pinned")) {
      *space = Space::kPinned;
    }
  }
  job.pipelined |= absl::StrContains(cure, "overlap_copies");
  return job;
}

Rounds Cured(Rounds job, const std::string& cure) {
  job.reads_back &= cure != "no_syncs";
  return job;
}

}  // namespace

const std::vector<FaultyProgram>& FaultyPrograms() {
  using enum Space;
  constexpr SpinShape kShort = {.nanoseconds = 1000};
  constexpr SpinShape kNarrow = {.nanoseconds = 200'000};
  constexpr SpinShape kWide = {
      .blocks = 2048, .block_threads = 1024, .nanoseconds = 20'000};
  static const auto* const programs = new std::vector<FaultyProgram>{
      {"pageable_uploads", "pinned",
       Transfers{.repeats = 500, .source = kPageable, .target = kDevice}},
      {"pageable_downloads", "pinned",
       Transfers{.source = kDevice, .target = kPageable}},
      {"pageable_round_trips", "pinned+overlap_copies",
       Transfers{.repeats = 500, .source = kPageable, .target = kPageable}},
      {"pinned_round_trips", "overlap_copies",
       Transfers{.tensors = 16, .mib = 8, .repeats = 500}},
      {"slow_kernels", "overlap_copies", Transfers{.mib = 8, .repeats = 4000}},
      {"pipeline", "graph", Transfers{.repeats = 500, .pipelined = true}},
      {"short_kernels", "graph", Rounds{.rounds = 400, .kernel = kShort}},
      {"short_branches", "graph",
       Rounds{.rounds = 20, .kernel = kShort, .branches = 3, .per_branch = 3}},
      {"wide_branches", "graph",
       Rounds{.rounds = 5, .kernel = kWide, .branches = 2, .per_branch = 2}},
      {"read_backs_on_streams", "no_syncs",
       Rounds{
           .rounds = 24, .kernel = kNarrow, .streams = 4, .reads_back = true}},
      {"read_backs_after_joins", "no_syncs",
       Rounds{.rounds = 20,
              .kernel = {.nanoseconds = 30'000},
              .branches = 3,
              .reads_back = true}},
      {"host_work", "no_syncs",
       Rounds{.rounds = 20,
              .kernel = kNarrow,
              .pause_ms = 0.15,
              .reads_back = true}},
  };
  return *programs;
}

Schedule MakeFaultyProgram(const FaultyProgram& program, bool cured,
                           bool small) {
  return std::visit(
      [&](const auto& shape) {
        return Build(Cured(shape, cured ? program.cure : ""), small);
      },
      program.shape);
}

}  // namespace streamlab
