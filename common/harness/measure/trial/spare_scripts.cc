#include "common/harness/measure/trial/spare_scripts.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/base/no_destructor.h"
#include "common/base/host_memory.h"
#include "common/base/parallel.h"

namespace streamlab {
namespace {

// A spare holds up to a quarter of this.
constexpr int64_t kFreeBytesForEachSpare = int64_t{4} << 30;

}  // namespace

SpareScripts& SpareScripts::Of(const Study& study) {
  static absl::NoDestructor<SpareScripts> spares;
  if (spares->study_ != &study) *spares = {};
  spares->study_ = &study;
  return *spares;
}

std::unique_ptr<ScriptProcess> SpareScripts::Take(int64_t needed) {
  if (spares_.empty()) {
    // The batches double, so a short run starts few processes in vain.
    const int64_t ahead =
        study_->peer_imports.empty()
            ? 0
            : std::min({taken_ + needed, int64_t{UsableCores()},
                        FreeHostBytes() / kFreeBytesForEachSpare});
    spares_.resize(std::max(needed, ahead));
    for (auto& spare : spares_) {
      spare = std::make_unique<ScriptProcess>(std::nullopt, "",
                                              study_->peer_imports);
    }
    for (auto& spare : spares_) spare->AwaitPython().IgnoreError();
  }
  ++taken_;
  std::unique_ptr<ScriptProcess> script = std::move(spares_.front());
  spares_.pop_front();
  return script;
}

void SpareScripts::EndPoint() {
  if (study_->peer_imports.empty()) spares_.clear();
}

}  // namespace streamlab
