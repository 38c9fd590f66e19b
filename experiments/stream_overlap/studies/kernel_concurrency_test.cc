#include <cstdint>

#include "common/harness/define/definition.h"
#include "common/testing/planted_faults.h"
#include "common/testing/support.h"
#include "kernels/matmul.h"

namespace streamlab {
namespace {

// On one row of the output, with the tolerance of the whole.
TEST(KernelConcurrency, NoticesSixteenDroppedTermsInTheLargestProduct) {
  constexpr int kDepth = 32768, kColumns = 16;
  const PointDefinition point =
      PointDefinition::Of(FindStudy("kernel_concurrency"), {{"work", "matmul"},
                                                            {"matrix", kDepth},
                                                            {"streams", 1},
                                                            {"per_stream", 1}});
  const double tolerance = OutputsOf(point.reference())[0].tolerance;
  Schedule s;
  s.Launch(
      s.AddStream(),
      Cublas(s.Scratch("workspace", Space::kDevice, 1))
          .Matmul({1, kColumns, kDepth},
                  s.Input("left", Space::kDevice, kDepth),
                  s.Input("right", Space::kDevice, int64_t{kColumns} * kDepth),
                  s.Output("y", Space::kDevice, kColumns, {tolerance})));
  EXPECT_TRUE(NoticesZeros(s, "left", kDepth / 16));
}

}  // namespace
}  // namespace streamlab
