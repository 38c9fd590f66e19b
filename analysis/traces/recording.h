// Builds the timeline of a trace file. A reader adds the records of every card
// and process, and one of each is chosen at the end.

#ifndef STREAMLAB_ANALYSIS_TRACES_RECORDING_H_
#define STREAMLAB_ANALYSIS_TRACES_RECORDING_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "analysis/traces/call_matching.h"
#include "common/timeline/occupancy.h"
#include "common/timeline/timeline.h"

namespace streamlab::analysis {

// A card as a trace describes it.
struct TracedCard {
  std::string name;
  std::optional<SmLimits> limits;
};

// What a trace has of one process on one card.
struct LoadedTrace {
  Timeline timeline;  // Sorted, and with an operation that is no migration.
  int64_t device = 0;
  std::string card;  // Empty if the trace doesn't describe it.
  int64_t damaged_records = 0;
  std::vector<std::string> notes;  // What was chosen, left out or assumed.
};

// A timeline that is being read, with the owner of each of its records.
class Recording {
 public:
  using Process = NameId;  // Its id as the trace writes it. 0 if unknown.

  Names& names() { return timeline_.names; }

  int32_t Thread(Process process, NameId thread);

  // IsCommunicationKernel, computed once for each name.
  bool IsCommunication(NameId kernel);

  // `shape` is a kernel's. One whose share is already known has none.
  void AddOperation(const DeviceOperation& operation, int64_t device,
                    Process process, const LaunchShape& shape = {});
  void AddCall(Period period, int32_t thread, std::string_view name,
               int64_t correlation);
  // Tells steps and data loaders from other ranges by their names.
  void AddRange(Period period, int32_t thread, std::string_view name,
                HostRange::Kind kind, std::string_view source = "");
  void AddWait(const WaitRecord& wait, int64_t start_ns, Process process) {
    waits_.push_back({wait, start_ns, process});
  }
  void AddModuleLoad(Period period, Process process) {
    module_loads_.emplace_back(period, process);
  }
  void AddMemory(const MemorySample& sample, int64_t device, Process process) {
    memory_[{device, process}].push_back(sample);
  }
  void AddCard(int64_t device, TracedCard card) {
    cards_[device] = std::move(card);
  }
  void SetDefaultStream(Process process, int32_t stream) {
    default_streams_.try_emplace(process, stream);
  }
  void SetCompiled() { timeline_.compiled = true; }
  void SetCutShort() { cut_short_ = true; }
  // Names a kind of trace that can't be diagnosed. `tool` is a literal.
  void SetOtherTool(std::string_view tool) { other_tool_ = tool; }
  void CountDamaged(int64_t records) { damaged_ += records; }
  void Note(std::string note) { notes_.push_back(std::move(note)); }

  // Takes that card, or else the busiest, and the busiest process on it.
  absl::StatusOr<LoadedTrace> Choose(std::optional<int64_t> device) &&;

 private:
  using Owner = std::pair<int64_t, Process>;  // A card and a process.

  // An operation's entries in `owners_` and `shapes_`. A file may describe its
  // cards last, so a shape becomes a share only at the end.
  struct Origin {
    int32_t owner;
    int32_t shape;
  };

  struct OwnedWait {
    WaitRecord wait;
    int64_t start_ns;
    Process process;
  };

  absl::Status CheckActivity() const;
  void AssignProcesses();
  std::vector<Process> FindProcesses(
      const std::vector<Correlated>& records) const;
  absl::StatusOr<Owner> ChooseOwner(std::optional<int64_t> device);
  void KeepOperations(const Owner& owner);
  void KeepProcess(Process process);
  void DropEarlierWork();

  Timeline timeline_;            // It has every card and process until Choose.
  std::vector<Origin> origins_;  // There is one for each operation.
  std::map<Owner, int32_t> owners_;
  std::map<LaunchShape, int32_t> shapes_;
  std::map<std::pair<Process, NameId>, int32_t> threads_;
  std::vector<Process> process_of_thread_;
  std::unordered_map<NameId, HostCall::Kind> call_kinds_;
  std::vector<std::pair<Period, int32_t>> steps_;  // With their threads.
  std::unordered_map<NameId, bool> communication_;
  std::vector<OwnedWait> waits_;
  std::vector<std::pair<Period, Process>> module_loads_;
  std::map<Owner, std::vector<MemorySample>> memory_;
  std::map<int64_t, TracedCard> cards_;
  std::map<Process, int32_t> default_streams_;
  bool from_amd_ = false;
  bool cut_short_ = false;
  std::string_view other_tool_;
  int64_t damaged_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_RECORDING_H_
