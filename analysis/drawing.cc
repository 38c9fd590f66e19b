#include "analysis/drawing.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/data_files.h"
#include "common/base/exec_arguments.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/base/temporary_folder.h"
#include "common/results/json.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

Json ToJson(const std::optional<Interval>& interval) {
  return interval ? Json::array({interval->low, interval->high}) : Json();
}

Json ToJson(const Scale& scale) {
  return {{"label", scale.label},
          {"log", scale.log},
          {"ticks", scale.ticks},
          {"range", ToJson(scale.range)}};
}

Json ToJson(const Series& series) {
  Json marks = Json::array();
  for (const Mark& mark : series.marks) {
    marks.push_back({{"x", mark.x},
                     {"y", mark.y},
                     {"interval", ToJson(mark.interval)},
                     {"value", mark.value},
                     {"text", mark.text}});
  }
  return {{"name", series.name},
          {"colour", series.style.colour},
          {"marker", std::string(1, series.style.marker)},
          {"floor", series.floor},
          {"marks", marks}};
}

Json ToJson(const Figure& figure) {
  constexpr const char* kKinds[] = {"lines", "bars", "heat", "timeline"};
  Json panels = Json::array();
  for (const Panel& panel : figure.panels) {
    Json series = Json::array();
    for (const Series& one : panel.series) series.push_back(ToJson(one));
    panels.push_back({{"kind", kKinds[static_cast<int>(panel.kind)]},
                      {"title", panel.title},
                      {"x", ToJson(panel.x)},
                      {"y", ToJson(panel.y)},
                      {"colour", ToJson(panel.colour)},
                      {"ratio", panel.ratio},
                      {"series", series}});
  }
  return {
      {"stem", figure.stem}, {"columns", figure.columns}, {"panels", panels}};
}

absl::StatusOr<std::string> Shipped(std::string_view suffix) {
  for (const fs::path& file : FindDataFiles(suffix)) {
    std::error_code error;
    const fs::path real = fs::canonical(file, error);
    if (!error) return real.string();
  }
  return absl::NotFoundError(
      absl::StrCat("can't draw without ", suffix.substr(1),
                   "; start this with tools/bazel run, or pass --nofigures"));
}

absl::Status RunScript(const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::string python, Shipped("/bin/python3"));
  ASSIGN_OR_RETURN(const std::string script, Shipped("/analysis/draw.py"));
  std::vector<std::string> arguments = {
      python, "-I", "-B", "-X", "utf8", script, folder / "figures.json"};
  std::vector<std::string> environment = {
      "HOME=" + folder.string(), "MPLCONFIGDIR=" + folder.string(),
      "MPL_IGNORE_SYSTEM_FONTS=1",
      // Otherwise the last bit of a coordinate depends on the processor.
      "NPY_ENABLE_CPU_FEATURES=X86_V2", "OPENBLAS_CORETYPE=Nehalem",
      "OPENBLAS_NUM_THREADS=1",
      "GLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2"};
  const fs::path log = folder / "errors";
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(environment);
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "can't start " + python);
  if (child == 0) {
    // matplotlib would read a matplotlibrc in the user's working directory.
    const int file = open(log.c_str(), O_WRONLY | O_CREAT, 0600);
    if (dup2(file, STDERR_FILENO) >= 0 && chdir(folder.c_str()) == 0) {
      execve(argv[0], argv.data(), envp.data());
    }
    _exit(EXIT_FAILURE);
  }
  int ending = 0;
  while (waitpid(child, &ending, 0) < 0 && errno == EINTR) {
  }
  if (ending == 0) return absl::OkStatus();
  const std::string errors(
      absl::StripAsciiWhitespace(ReadFile(log).value_or("")));
  return absl::InternalError("drawing failed (--nofigures does without): " +
                             errors.substr(errors.rfind('\n') + 1));
}

}  // namespace

absl::StatusOr<Files> Draw(absl::Span<const Figure> figures) {
  Files files;
  if (figures.empty()) return files;
  std::error_code error;
  const fs::path temporary = fs::temp_directory_path(error);
  ASSIGN_OR_RETURN(
      const TemporaryFolder folder,
      TemporaryFolder::MakeIn(error ? "/tmp" : fs::absolute(temporary)));
  Json json = Json::array();
  for (const Figure& figure : figures) json.push_back(ToJson(figure));
  RETURN_IF_ERROR(WriteFile(folder.path() / "figures.json", Dump(json)));
  RETURN_IF_ERROR(RunScript(folder.path()));
  for (const Figure& figure : figures) {
    for (const char* extension : {".svg", ".pdf"}) {
      const std::string name = figure.stem + extension;
      ASSIGN_OR_RETURN(files["figures/" + name],
                       ReadFile(folder.path() / name));
    }
  }
  return files;
}

}  // namespace streamlab::analysis
