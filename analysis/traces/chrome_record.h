// The elements of a Chrome trace, parsed from their JSON.

#ifndef STREAMLAB_ANALYSIS_TRACES_CHROME_RECORD_H_
#define STREAMLAB_ANALYSIS_TRACES_CHROME_RECORD_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "analysis/traces/recording.h"
#include "common/timeline/occupancy.h"
#include "common/timeline/timeline.h"
#include "simdjson.h"

namespace streamlab::analysis {

// The fields of a record that a diagnosis uses. Its texts last until the parser
// takes another document.
struct ChromeRecord {
  std::string_view phase;
  std::string_view category;
  std::string_view name;
  std::string_view process;
  std::string_view thread;
  std::string_view start;
  std::string_view duration;

  // From "args".
  std::optional<int64_t> device;
  std::optional<int64_t> stream;
  int64_t correlation = 0;
  int64_t bytes = 0;
  LaunchShape shape;
  double share = 0;
  std::string_view direction;  // Of a copy whose name lacks it: "HtoD".
  bool pageable = false;
  int64_t source_stream = -1;
  int64_t record_correlation = 0;
  std::string_view source;
  bool on_card = false;
  MemorySample memory;
  bool from_xla = false;
};

// Sets the fields that `object` has. Stops early at a record of a phase that
// means nothing here. Like ReadChromeCard, it throws simdjson's error if the
// JSON is damaged.
void ReadChromeRecord(simdjson::ondemand::object object, ChromeRecord& record);

// An element of "deviceProperties", and the card's number.
std::pair<int64_t, TracedCard> ReadChromeCard(
    simdjson::ondemand::object object);

// False unless all of `text` is an integer.
bool ParseInteger(std::string_view text, int64_t& number);

// Whether a frame such as "train.py(12): step" is the program's, and no
// library's.
bool IsOwnFrame(std::string_view frame);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_CHROME_RECORD_H_
