#include "experiments/async_prefetch/lib/tensors.h"

#include <algorithm>

#include "common/harness/define/definition.h"
#include "common/schedule/checker.h"
#include "common/testing/support.h"
#include "experiments/async_prefetch/lib/ring.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

TEST(Job, APieceOfARepeatFollowsTheSamePieceOfTheVisitBefore) {
  const Job job = InPieces(JobOf({5, 2}, {1, 0, 0}), 3);
  EXPECT_THAT(job.visits, ElementsAre(FieldsAre(5, 2, -1), FieldsAre(0, 3, -1),
                                      FieldsAre(3, 2, -1), FieldsAre(0, 3, 1),
                                      FieldsAre(3, 2, 2)));
  EXPECT_EQ(job.traffic(), 12);
}

TEST(Ring, WaitsForTheResultThatARepeatNeeds) {
  for (const int64_t slots : {1, 2, 8}) {
    EXPECT_TRUE(
        Check(Ring(JobOf({5, 2}, {0, 0, 1, 0, 1, 1}), {slots})).empty());
  }
}

TEST(Races, TheCheckerFindsEveryMistake) {
  const PointDefinition point =
      PointDefinition::Of(FindStudy("races"), {{"piece_kib", 4}});
  for (const VariantDefinition& variant : point.variants) {
    EXPECT_EQ(std::ranges::count(Check(variant.MakeSchedule()),
                                 Problem::Kind::kRace, &Problem::kind) > 0,
              variant.is_demonstration())
        << variant.name;
  }
}

}  // namespace
}  // namespace streamlab
