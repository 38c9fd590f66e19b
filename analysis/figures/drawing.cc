#include "analysis/figures/drawing.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "analysis/figures/pages.h"
#include "common/base/data_files.h"
#include "common/base/exec_arguments.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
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

Json ToJson(const Mark& mark) {
  return {{"x", mark.x},
          {"y", mark.y},
          {"interval", ToJson(mark.interval)},
          {"value", mark.value},
          {"text", mark.text},
          {"joined", mark.joined}};
}

Json ToJson(const Series& series) {
  Json marks = Json::array();
  for (const Mark& mark : series.marks) marks.push_back(ToJson(mark));
  return {{"name", series.name},
          {"colour", series.style.colour},
          {"marker", std::string(1, series.style.marker)},
          {"floor", series.floor},
          {"marks", marks}};
}

Json ToJson(const Figure& figure) {
  constexpr const char* kKinds[] = {"lines",    "bars",    "heat",
                                    "timeline", "scatter", "points"};
  Json panels = Json::array();
  for (const Panel& panel : figure.panels) {
    Json series = Json::array();
    for (const Series& one : panel.series) series.push_back(ToJson(one));
    panels.push_back({{"kind", kKinds[static_cast<int>(panel.kind)]},
                      {"title", panel.title},
                      {"note", panel.note},
                      {"level", panel.level ? ToJson(*panel.level) : Json()},
                      {"x", ToJson(panel.x)},
                      {"y", ToJson(panel.y)},
                      {"colour", ToJson(panel.colour)},
                      {"ratio", panel.ratio},
                      {"inches", PlotInches(panel)},
                      {"series", series}});
  }
  return {{"stem", figure.stem},
          {"columns", figure.columns},
          {"narrow", figure.narrow},
          {"heading", figure.heading},
          {"panels", panels}};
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

// A file with no name, so that nothing is left however this process ends.
class MemoryFile {
 public:
  MemoryFile() = default;
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  fs::path path() const { return absl::StrCat("/proc/self/fd/", descriptor_); }
  bool Replace(int other) const { return dup2(descriptor_, other) >= 0; }

 private:
  int descriptor_ = memfd_create("figures", MFD_CLOEXEC);
};

// What the script prints, given `input`.
absl::StatusOr<std::string> RunScript(const std::string& input) {
  ASSIGN_OR_RETURN(const std::string python, Shipped("/bin/python3"));
  ASSIGN_OR_RETURN(const std::string script,
                   Shipped("/analysis/figures/draw.py"));
  std::vector<std::string> arguments = {python, "-I",   "-B",
                                        "-X",   "utf8", script};
  std::vector<std::string> environment = {
      "MATPLOTLIBRC=/dev/null", "MPL_IGNORE_SYSTEM_FONTS=1",
      // Otherwise the last bit of a coordinate depends on the processor.
      "NPY_ENABLE_CPU_FEATURES=X86_V2", "OPENBLAS_CORETYPE=Nehalem",
      "OPENBLAS_NUM_THREADS=1",
      "GLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2"};
  const MemoryFile in, out, log;
  RETURN_IF_ERROR(WriteFile(in.path(), input));
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(environment);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return absl::ErrnoToStatus(errno, "can't start " + python);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // matplotlib would read a matplotlibrc in the user's working directory.
    if (getppid() == parent && in.Replace(STDIN_FILENO) &&
        out.Replace(STDOUT_FILENO) && log.Replace(STDERR_FILENO) &&
        chdir("/proc") == 0) {
      execve(argv[0], argv.data(), envp.data());
    }
    _exit(EXIT_FAILURE);
  }
  int ending = 0;
  while (waitpid(child, &ending, 0) < 0 && errno == EINTR) {
  }
  if (ending == 0) return ReadFile(out.path());
  const std::string errors(
      absl::StripAsciiWhitespace(ReadFile(log.path()).value_or("")));
  return absl::InternalError("drawing failed (--nofigures does without): " +
                             (WIFSIGNALED(ending)
                                  ? strsignal(WTERMSIG(ending))
                                  : errors.substr(errors.rfind('\n') + 1)));
}

}  // namespace

absl::StatusOr<Files> Draw(absl::Span<const Figure> figures) {
  Files files;
  if (figures.empty()) return files;
  Json json = Json::array();
  for (const Figure& figure : figures) json.push_back(ToJson(figure));
  ASSIGN_OR_RETURN(const std::string drawn, RunScript(Dump(json)));
  for (const std::string_view line :
       absl::StrSplit(drawn, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string_view> file =
        absl::StrSplit(line, ' ');
    CHECK(absl::Base64Unescape(file.second, &files["figures/" + file.first]));
  }
  return files;
}

}  // namespace streamlab::analysis
