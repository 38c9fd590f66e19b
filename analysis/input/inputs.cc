#include "analysis/input/inputs.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "analysis/input/google_benchmark.h"
#include "analysis/traces/trace_file.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/results/folders.h"
#include "re2/re2.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

struct Input {
  enum class Kind { kFolder, kCaseFiles, kBenchmark };

  Kind kind;
  fs::path path;                // As it was given.
  fs::path identity;            // The real folder, or Google Benchmark file.
  std::vector<fs::path> files;  // Of kCaseFiles.
  Folder folder;                // As FoldersOf found it.
};

absl::StatusOr<Input> Recognise(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) {
    return Input{Input::Kind::kFolder, path, fs::canonical(path, error)};
  }
  if (path.extension() != ".jsonl" && path.filename() != kRunFile &&
      LooksLikeTrace(path)) {
    return absl::InvalidArgumentError(
        path.string() +
        ": is a profiler's trace, and no run; give it to //analysis:diagnose");
  }
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (absl::AsciiStrToLower(path.extension().native()) != ".jsonl") {
    ASSIGN_OR_RETURN(const std::string text, ReadText(path));
    if (RE2::PartialMatch(text, R"("benchmarks"\s*:\s*\[)")) {
      return Input{Input::Kind::kBenchmark, path, fs::canonical(path, error)};
    }
    if (path.filename() == kRunFile) {
      return Input{Input::Kind::kFolder, folder, fs::canonical(folder, error)};
    }
    if (!absl::StrContains(text, "\"schema\"")) {
      return absl::InvalidArgumentError(
          path.string() +
          ":1: neither a run's cases nor Google Benchmark's JSON");
    }
  } else if (!Exists(path)) {
    return ReadFile(path).status();
  }
  return Input{
      Input::Kind::kCaseFiles, path, fs::canonical(folder, error), {path}};
}

void Merge(const Input& input, std::vector<Input>& inputs) {
  const auto known =
      std::ranges::find(inputs, input.identity, &Input::identity);
  if (known == inputs.end()) {
    inputs.push_back(input);
  } else if (input.kind != Input::Kind::kCaseFiles) {
    if (known->folder.replaces.empty()) *known = input;
  } else if (std::ranges::count(known->files, input.path.filename(),
                                &fs::path::filename) == 0) {
    known->files.push_back(input.path);
  }
}

absl::StatusOr<Run> Read(const Input& input) {
  if (input.kind == Input::Kind::kFolder) return ReadRun(input.path);
  if (input.kind == Input::Kind::kCaseFiles) return ReadRunFiles(input.files);
  ASSIGN_OR_RETURN(const std::string text, ReadText(input.path));
  return ImportGoogleBenchmark(text, input.path);
}

}  // namespace

absl::StatusOr<std::vector<Source>> ReadSources(
    absl::Span<const fs::path> paths) {
  std::vector<Input> inputs;
  for (const fs::path& path : paths) {
    // A run.json stands for its folder, and so has that folder's replacements.
    ASSIGN_OR_RETURN(const Input given, Recognise(path));
    for (const Folder& folder : FoldersOf(given.path)) {
      ASSIGN_OR_RETURN(Input input, Recognise(folder.path));
      input.folder = folder;
      Merge(input, inputs);
    }
  }
  std::vector<RunInFolder> folders;
  for (const Input& input : inputs) {
    ASSIGN_OR_RETURN(Run run, Read(input));
    // A shard may have nothing to do. It or a replacement may not have begun.
    if (run.cases.empty() && run.Fact("shards").empty() &&
        input.folder.replaces.empty()) {
      return absl::InvalidArgumentError(
          input.path.string() + ": holds no cases" +
          (run.warnings.empty() ? "" : "; " + run.warnings[0]));
    }
    folders.push_back({std::move(run), input.folder});
  }
  return NameSources(JoinFolders(std::move(folders)));
}

}  // namespace streamlab::analysis
