// Does streamlab take well-known models as they come, and give their results?

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "common/base/data_files.h"
#include "common/base/status_macros.h"
#include "common/harness/study.h"
#include "common/input/toml_table.h"
#include "experiments/whole_networks/lib/variants.h"

namespace streamlab {
namespace {

// Whether each model has the variant `backend`, by name.
using Zoo = std::map<std::string, bool>;

absl::StatusOr<Zoo> ReadZoo() {
  const std::vector<std::filesystem::path> files =
      FindDataFiles("/whole_networks/torch/zoo.toml");
  if (files.empty()) return absl::NotFoundError("zoo.toml is missing");
  ASSIGN_OR_RETURN(const TomlTable families, TomlTable::Read(files[0]));
  Zoo zoo;
  for (const std::string& family : families.Keys()) {
    ASSIGN_OR_RETURN(const TomlTable models, families.Get<TomlTable>(family));
    for (const std::string& name : models.Keys()) {
      ASSIGN_OR_RETURN(const TomlTable model, models.Get<TomlTable>(name));
      ASSIGN_OR_RETURN(const bool compiled, model.Get<bool>("compiled", false));
      if (!zoo.emplace(name, compiled).second) {
        return models.Error(name, "another family has a model of this name");
      }
    }
  }
  return zoo;
}

const Zoo& TheZoo() {
  static const absl::NoDestructor<absl::StatusOr<Zoo>> zoo(ReadZoo());
  QCHECK_OK(zoo->status());
  return zoo->value();
}

std::vector<std::string> ZooModels() {
  std::vector<std::string> names;
  for (const auto& [name, compiled] : TheZoo()) names.push_back(name);
  return names;
}

std::vector<ParamValue> EveryZooModel() {
  const std::vector<std::string> names = ZooModels();
  return {names.begin(), names.end()};
}

void Define(Point& point) {
  point.AddPeer("torch_eager");
  point.AddPeer("parallel");
  if (TheZoo().at(point.Text("model"))) point.AddPeer("backend");
}

STREAMLAB_STUDY({
    .name = "zoo",
    .baseline = "torch_eager",
    .axes = {{.name = "model", .choices = ZooModels()}},
    .grids = {{Preset::kSmoke, {{"model", {"lstm"}}}},
              {Preset::kQuick, {{"model", {"gpt2"}}}},
              {Preset::kPaper, {{"model", EveryZooModel()}}}},
    .define = Define,
    .peer_imports = Libraries(),
});

}  // namespace
}  // namespace streamlab
