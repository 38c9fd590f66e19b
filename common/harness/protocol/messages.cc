#include "common/harness/protocol/messages.h"

#include <cstddef>
#include <type_traits>

#include "common/results/serialize.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<T>& value) {
    if (!in.is_null()) value = in.get<T>();
  }
};

template <>
struct nlohmann::adl_serializer<streamlab::Params> {
  static void to_json(json& out, const streamlab::Params& params) {
    out = streamlab::ToJson(params);
  }
  static void from_json(const json& in, streamlab::Params& params) {
    params = streamlab::ParamsFromJson(in).value();
  }
};

namespace streamlab {

// Records travel as they are stored.
void to_json(Json& out, const Case& value) { out = ToJson(value); }
void from_json(const Json& in, Case& value) { value = *CaseFromJson(in); }
void to_json(Json& out, const StudyInfo& value) { out = ToJson(value); }
void from_json(const Json& in, StudyInfo& value) { value = *StudyFromJson(in); }
void to_json(Json& out, const TraceSummary& value) { out = ToJson(value); }
void from_json(const Json& in, TraceSummary& value) {
  value = *TraceFromJson(in);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CaseId, experiment, study, variant, params)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ceilings, device_copy_gb_per_s,
                                   upload_gb_per_s, download_gb_per_s,
                                   two_way_gb_per_s, arithmetic_tflop_per_s,
                                   launch_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuFacts, toolkit, gpu_skipped, card, driver,
                                   compute_capability, sm_count, sm_threads,
                                   memory_bytes, l2_bytes, context_device_bytes,
                                   context_host_bytes, under_mps,
                                   exclusive_process, other_processes, ceilings,
                                   ceilings_skipped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SelectedPoint, params, variants, peers,
                                   environment, uses_mps, notices, needs_job,
                                   recommends)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SelectedStudy, info, calibrated_by, points)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PointResult, cases, crowded_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TraceResult, summary, perfetto)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SelectTask, experiment, only, is_named)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExplainTask, id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MeasureTask, cases, gpu, calibration,
                                   force_control)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TraceTask, id, gpu, with_timeline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecommendTask, cases)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Running, variant, left_ms)

namespace {

// A message is [the index of its type, its fields].
template <typename Message>
std::string Encode(const Message& message) {
  Json fields;
  std::visit(
      [&]<typename T>(const T& held) {
        if constexpr (!std::is_empty_v<T>) fields = held;
      },
      message);
  return Dump(Json::array({message.index(), std::move(fields)}));
}

template <typename Message, size_t kIndex = 0>
Message Decode(const Json& json) {
  if constexpr (kIndex + 1 < std::variant_size_v<Message>) {
    if (json.at(0) != kIndex) return Decode<Message, kIndex + 1>(json);
  }
  std::variant_alternative_t<kIndex, Message> held;
  if constexpr (!std::is_empty_v<decltype(held)>) json.at(1).get_to(held);
  return held;
}

}  // namespace

std::string EncodeTask(const Task& task) { return Encode(task); }
std::string EncodeReply(const Reply& reply) { return Encode(reply); }
Task DecodeTask(std::string_view text) {
  return Decode<Task>(Json::parse(text));
}
Reply DecodeReply(std::string_view text) {
  return Decode<Reply>(Json::parse(text));
}

Json ToJson(const GpuFacts& gpu) {
  Json facts = gpu;
  const Json unset = GpuFacts();
  for (const auto& [key, value] : unset.items()) {
    if (facts[key] == value) facts.erase(key);
  }
  return facts;
}

}  // namespace streamlab
