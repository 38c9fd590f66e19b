#include "common/diagnosis/cause.h"

#include <iterator>
#include <string_view>

namespace streamlab::diagnosis {
namespace {

struct Spellings {
  std::string_view name;
  std::string_view cell;
  std::string_view phrase;
};

// The rows are in the order of `Cause`. The report counts pageable copies as
// the host's work, since the host stages them.
constexpr Spellings kSpellings[] = {
    {"pageable_copies", "host", "the host"},
    {"copies_in_line", "copies in line", "copies that no kernel hides"},
    {"hidden_syncs", "host waits", "the host's waits for the card"},
    {"default_stream", "default stream", "the legacy default stream"},
    {"launches", "launches", "launches"},
    {"host_work", "host", "the host"},
    {"sms_full", "SMs full", "SMs that are already full"},
    {"bus", "bus", "the bus"},
    {"connections", "connections", "the card's connections"},
    {"memory_growth", "memory growth", "memory that grows"},
    {"cold_start", "cold start", "a cold start"},
    {"migrations", "migrations", "migrations of managed memory"},
    {"communication", "communication", "communication"},
    {"nothing_to_gain", "nothing to gain", "nothing that can be cured"},
    {"small_kernels", "small kernels", "kernels too small to fill the SMs"},
    {"memory_bandwidth", "memory bandwidth", "memory bandwidth"},
    {"memory_budget", "memory budget", "the memory budget"},
    {"unknown", "unknown", "something unknown"}};
static_assert(std::size(kSpellings) == static_cast<int>(Cause::kUnknown) + 1);

}  // namespace

std::string_view NameOf(Cause cause) {
  return kSpellings[static_cast<int>(cause)].name;
}

std::string_view ToString(Cause cause) {
  return kSpellings[static_cast<int>(cause)].cell;
}

std::string_view ToPhrase(Cause cause) {
  return kSpellings[static_cast<int>(cause)].phrase;
}

}  // namespace streamlab::diagnosis
