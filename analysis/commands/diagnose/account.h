// A diagnosis in words, which the terminal and the page both show.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_ACCOUNT_H_
#define STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_ACCOUNT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/commands/diagnose/cure_words.h"
#include "analysis/traces/recording.h"
#include "common/diagnosis/diagnosis.h"

namespace streamlab::analysis {

// The whole trace's figures.
struct TraceTotals {
  int64_t kernels = 0;
  int64_t copies = 0;
  int64_t migrations = 0;  // They count as copies too.
  int64_t streams = 0;
  int64_t without_launch = 0;
  double kernel_ms = 0;  // Their lengths added up.
  double span_ms = 0;
  double busy_ms = 0;
};

// All of it is plain text, with no control characters and no home folder.
struct Account {
  struct Category {
    std::string label;
    std::string time;
    std::string share;
  };

  struct Finding {
    CauseWords words;
    std::string prediction;  // Empty if the cure changes no time.
    std::string evidence;
  };

  TraceTotals totals;
  std::string file;
  std::string summary;
  std::string step;
  std::vector<Category> categories;
  std::string communication;      // Empty if the steps have none.
  std::vector<Finding> findings;  // As in the diagnosis.
  std::string more_streams;
  std::string cures;  // Every cure's predicted time.
  std::vector<std::string> assumptions;
  std::vector<std::string> notes;  // On the trace.
};

Account MakeAccount(std::string_view file, const LoadedTrace& trace,
                    const diagnosis::Diagnosis& found, const CureWords& words);

// A name from a trace, on one line, with "~" for a home folder, and cut to a
// length that a line can hold.
std::string ShortName(std::string_view whole);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_ACCOUNT_H_
