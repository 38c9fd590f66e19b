#include "common/input/command_line.h"

#include <algorithm>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

// CLI11 would take the next argument for the value, even if it is a flag.
absl::Status CheckValuesAreGiven(absl::Span<const std::string> arguments,
                                 const Syntax& syntax) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool nothing_follows = i + 1 == arguments.size() ||
                                 arguments[i + 1].empty() ||
                                 arguments[i + 1].starts_with("--");
    for (const std::string& name : syntax.with_values) {
      const std::string flag = "--" + name;
      if (arguments[i] == flag + "=" ||
          (arguments[i] == flag && nothing_follows)) {
        return absl::InvalidArgumentError(flag + " needs a value");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(
    absl::Span<const std::string> arguments, const Syntax& syntax) {
  RETURN_IF_ERROR(CheckValuesAreGiven(arguments, syntax));
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  app.add_flag("-h,--help");
  for (const std::string& name : syntax.switches) app.add_flag("--" + name);
  for (const std::string& name : syntax.with_values) {
    app.add_option("--" + name)->take_all();
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(error.what(), "; see --help"));
  }
  CommandLine line;
  for (const CLI::Option* option : app.get_options()) {
    if (option->count() == 0) continue;
    const std::string& name = option->get_lnames()[0];
    const std::string& last = option->results().back();
    if (bool on = false; std::ranges::count(syntax.with_values, name) > 0) {
      line.values[name] = last;
      if (option->count() == 1) continue;
      line.notices.push_back(
          absl::StrCat("--", name, " is given ", option->count(),
                       " times, and only the last counts: ", last));
    } else if (!absl::SimpleAtob(last, &on)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--", name, "=", last, ": needs true or false"));
    } else if (on) {
      line.switched_on.insert(name);
    }
  }
  for (const std::string& word : app.remaining()) {
    if (word.empty()) return absl::InvalidArgumentError("an argument is empty");
    if (!word.starts_with('-')) {
      line.operands.push_back(word);
    } else if (!syntax.passed_on.empty() &&
               word.starts_with(syntax.passed_on)) {
      line.passed_on.push_back(word);
    } else {
      return absl::InvalidArgumentError(absl::StrCat(
          "unknown flag ", word.substr(0, word.find('=')), "; see --help"));
    }
  }
  return line;
}

}  // namespace streamlab
