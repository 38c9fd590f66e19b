// The three forms of a diagnosis.

#ifndef STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_OUTPUTS_H_
#define STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_OUTPUTS_H_

#include <string>
#include <string_view>

#include "analysis/commands/diagnose/account.h"
#include "analysis/traces/recording.h"
#include "common/diagnosis/diagnosis.h"

namespace streamlab::analysis {

// For a terminal of 100 columns. Findings after the first three have one line.
std::string ToScreen(const Account& account);

// The page's title starts with this.
inline constexpr std::string_view kPageTitle = "Diagnosis of ";

std::string ToPage(const Account& account, std::string_view timelines_svg);

// docs/diagnose.md lists the keys.
std::string ToJsonText(const LoadedTrace& trace,
                       const diagnosis::Diagnosis& found,
                       const Account& account);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_OUTPUTS_H_
