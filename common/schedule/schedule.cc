#include "common/schedule/schedule.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace streamlab {
namespace {

using Kind = Operation::Kind;

std::string Place(const std::source_location& where) {
  return absl::StrCat(where.file_name(), ":", where.line());
}

}  // namespace

Range Range::Slice(int64_t start, int64_t length) const {
  CHECK(start >= 0 && length >= 0 && start + length <= count)
      << "slice [" << start << ", " << start + length << ") of " << count
      << " elements";
  return {.buffer = buffer, .offset = offset + start, .count = length};
}

Range Range::Chunk(int64_t index, int64_t pieces) const {
  CHECK(index >= 0 && index < pieces) << "chunk " << index << " of " << pieces;
  const int64_t unit = count >= 4 * pieces ? 4 : 1;
  const auto start = [&](int64_t piece) {
    return piece == pieces ? count : count / unit * piece / pieces * unit;
  };
  return Slice(start(index), start(index + 1) - start(index));
}

Range Schedule::Input(std::string name, Space space, int64_t count,
                      InputOptions options) {
  return AddBuffer({.name = std::move(name),
                    .space = space,
                    .role = Role::kInput,
                    .count = count,
                    .first = options.first,
                    .low = options.low,
                    .high = options.high,
                    .type = options.type,
                    .series = std::move(options.series)});
}

Range Schedule::Output(std::string name, Space space, int64_t count,
                       OutputOptions options) {
  return AddBuffer({.name = std::move(name),
                    .space = space,
                    .role = Role::kOutput,
                    .count = count,
                    .first = options.first,
                    .tolerance = options.tolerance,
                    .stride = options.stride,
                    .relative = options.relative,
                    .type = options.type});
}

Range Schedule::Scratch(std::string name, Space space, int64_t count,
                        ElementType type) {
  return AddBuffer(
      {.name = std::move(name), .space = space, .count = count, .type = type});
}

Range Schedule::AddBuffer(Buffer buffer) {
  CHECK(buffer.count >= 0 && buffer.stride > 0) << buffer.name;
  CHECK(buffer.type == ElementType::kFloat32 || buffer.space == Space::kDevice)
      << buffer.name << " is narrow, and must be on the device";
  CHECK(names_.insert(buffer.name).second)
      << "two buffers named " << buffer.name;
  buffers_.push_back(std::move(buffer));
  return {.buffer = static_cast<int>(buffers_.size()) - 1,
          .count = buffers_.back().count};
}

StreamId Schedule::AddStream(Priority priority) {
  priorities_.push_back(priority);
  return StreamId{stream_count() - 1};
}

std::vector<StreamId> Schedule::AddStreams(int64_t count) {
  std::vector<StreamId> streams(count);
  for (StreamId& stream : streams) stream = AddStream();
  return streams;
}

void Schedule::Copy(StreamId stream, Range from, Range to, Where where) {
  CHECK_EQ(from.count, to.count) << "the copy at " << Place(where);
  CHECK(from.buffer != to.buffer || from.end() <= to.offset ||
        to.end() <= from.offset)
      << "the copy at " << Place(where) << " overlaps itself";
  if (to.count == 0) return;
  Add({.kind = Kind::kCopy,
       .stream = stream,
       .work = {.name = "copy", .reads = {from}, .writes = {to}},
       .where = where});
}

void Schedule::Launch(StreamId stream, Kernel kernel, Where where) {
  if (!kernel.writes.empty() &&
      std::ranges::all_of(kernel.writes,
                          [](Range range) { return range.count == 0; })) {
    return;
  }
  Add({.kind = Kind::kLaunch,
       .stream = stream,
       .work = std::move(kernel),
       .where = where});
}

void Schedule::RunOnHost(Kernel kernel, Where where) {
  if (host_ == StreamId::kNone) host_ = AddStream();
  Add({.kind = Kind::kLaunch,
       .stream = host_,
       .work = std::move(kernel),
       .on_host = true,
       .where = where});
  HostWait(host_, where);
}

EventId Schedule::Record(StreamId stream, Where where) {
  const EventId event{event_count_++};
  Add({.kind = Kind::kRecord,
       .stream = stream,
       .event = event,
       .where = where});
  return event;
}

void Schedule::Wait(StreamId stream, EventId event, Where where) {
  Add({.kind = Kind::kWait, .stream = stream, .event = event, .where = where});
}

void Schedule::HostWait(StreamId stream, Where where) {
  Add({.kind = Kind::kHostWait, .stream = stream, .where = where});
}

void Schedule::HostWait(EventId event, Where where) {
  Add({.kind = Kind::kHostWait, .event = event, .where = where});
}

void Schedule::Pause(double milliseconds, Where where) {
  CHECK_GE(milliseconds, 0) << "the pause at " << Place(where);
  operations_.push_back(
      {.kind = Kind::kPause, .pause_ms = milliseconds, .where = where});
}

void Schedule::Add(Operation operation) {
  const bool has_stream = operation.stream_index() >= 0 &&
                          operation.stream_index() < stream_count();
  const bool has_event =
      operation.event_index() >= 0 && operation.event_index() < event_count_;
  CHECK(operation.kind == Kind::kHostWait
            ? has_stream || has_event
            : has_stream && (has_event || operation.is_work()))
      << "no such stream or event at " << Place(operation.where);
  for (const auto* ranges : {&operation.work.reads, &operation.work.writes}) {
    for (const Range& range : *ranges) {
      CHECK(range.buffer >= 0 && range.buffer < std::ssize(buffers_) &&
            range.offset >= 0 && range.count >= 0 &&
            range.end() <= buffers_[range.buffer].count)
          << "a range outside its buffer at " << Place(operation.where);
      CHECK(operation.kind != Kind::kCopy ||
            buffers_[range.buffer].type == ElementType::kFloat32)
          << "only float32 can be copied, at " << Place(operation.where);
      CHECK(operation.kind == Kind::kCopy || operation.on_host ||
            buffers_[range.buffer].space != Space::kPageable)
          << "a kernel can't reach pageable memory, at "
          << Place(operation.where);
    }
  }
  for (const Range& range : operation.work.writes) {
    CHECK(buffers_[range.buffer].role != Role::kInput)
        << "an input is written at " << Place(operation.where);
  }
  operations_.push_back(std::move(operation));
}

Schedule Schedule::WithoutWait(int index) const {
  const Kind kind = operations_.at(index).kind;
  CHECK(kind == Kind::kWait || kind == Kind::kHostWait);
  Schedule copy = *this;
  copy.operations_.erase(copy.operations_.begin() + index);
  return copy;
}

Schedule Schedule::WithoutStreams() const {
  Schedule copy;
  copy.buffers_ = buffers_;
  copy.names_ = names_;
  copy.sleeps_ = sleeps_;
  return copy;
}

int64_t Schedule::Bytes(Space space) const {
  int64_t bytes = 0;
  for (const Buffer& buffer : buffers_) {
    if (buffer.space == space) bytes += buffer.bytes();
  }
  return bytes;
}

std::string Schedule::Describe(Range range) const {
  return absl::StrCat(buffers_[range.buffer].name, "[", range.offset, ", ",
                      range.end(), ")");
}

std::string Schedule::Describe(int operation) const {
  const Operation& op = operations_[operation];
  const auto list = [&](const std::vector<Range>& ranges) {
    return absl::StrJoin(ranges, " ", [&](std::string* out, Range range) {
      *out += Describe(range);
    });
  };
  const std::string stream = absl::StrCat("stream ", op.stream_index());
  const std::string event = absl::StrCat("event ", op.event_index());
  std::string text;
  switch (op.kind) {
    case Kind::kCopy:
    case Kind::kLaunch:
      text = absl::StrCat(op.work.name, " ", list(op.work.reads), " -> ",
                          list(op.work.writes), " on ", stream);
      break;
    case Kind::kRecord:
      text = absl::StrCat("record ", event, " on ", stream);
      break;
    case Kind::kWait:
      text = absl::StrCat(stream, " waits for ", event);
      break;
    case Kind::kHostWait:
      text =
          "the host waits for " + (op.event == EventId::kNone ? stream : event);
      break;
    case Kind::kPause:
      text = absl::StrCat("the host pauses for ", op.pause_ms, " ms");
      break;
  }
  return absl::StrCat(text, " (", Place(op.where), ")");
}

void Schedule::PartitionSms() {
  CHECK(std::ranges::count(priorities_, Priority::kHigh) == 0)
      << "a stream with SMs to itself can't have a priority";
  partitions_ = stream_count();
}

std::vector<Buffer> OutputsOf(const Schedule& schedule) {
  std::vector<Buffer> outputs = schedule.buffers();
  std::erase_if(outputs, [](const Buffer& buffer) {
    return buffer.role != Role::kOutput;
  });
  return outputs;
}

BoundRanges::BoundRanges(const Schedule& schedule,
                         absl::Span<float* const> buffers, Storage storage) {
  CHECK_EQ(buffers.size(), schedule.buffers().size());
  for (const Operation& op : schedule.operations()) {
    for (const auto* ranges : {&op.work.reads, &op.work.writes}) {
      for (const Range& range : *ranges) {
        const int64_t size =
            SizeOf(storage == Storage::kFloats
                       ? ElementType::kFloat32
                       : schedule.buffers()[range.buffer].type);
        addresses_.push_back(reinterpret_cast<float*>(
            reinterpret_cast<char*>(buffers[range.buffer]) +
            range.offset * size));
      }
    }
  }
  // Only now have the addresses stopped moving.
  float* const* next = addresses_.data();
  for (const Operation& op : schedule.operations()) {
    const size_t reads = op.work.reads.size();
    const size_t writes = op.work.writes.size();
    arguments_.push_back(
        {.reads = {next, reads}, .writes = {next + reads, writes}});
    next += reads + writes;
  }
}

}  // namespace streamlab
