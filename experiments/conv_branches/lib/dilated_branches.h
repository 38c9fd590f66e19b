// Q4's job: dilated convs that all read one input, with their outputs
// concatenated. Each branch writes straight into its slice of the output, so
// concatenating costs nothing.

#ifndef STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_DILATED_BRANCHES_H_
#define STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_DILATED_BRANCHES_H_

#include <cstdint>

#include "common/harness/point.h"
#include "common/schedule/schedule.h"
#include "kernels/kernels.h"

namespace streamlab {

// Q4's shape, with dilations 1, 2, ..., 32 and then round again. It is tiny in
// the small pass.
BranchConvShape DilatedShape(const Point& point, int64_t batch, int64_t side,
                             int64_t branches);

struct BranchTensors {
  BranchTensors(Schedule& s, const BranchConvShape& shape,
                Space output_space = Space::kDevice);

  // One branch by our own kernel, from `from` to its slice of `to`.
  Kernel Branch(int index, Range from, Range to) const;

  BranchConvShape shape;
  Range input, weights, bias, output;
};

// A call per branch, with branch i on stream i mod `stream_count`.
Schedule Branched(const BranchConvShape& shape, int64_t stream_count);

// The same on cuDNN, for one channel.
Schedule BranchedOnCudnn(const BranchConvShape& shape, int64_t stream_count);

// One launch, which reads the input once: for six branches, 7 images' worth of
// traffic and not 12.
Schedule Fused(const BranchConvShape& shape);

// The floor of the job as that many launches: 1, or one for each branch.
const Floor& AddBranchFloor(Point& point, const BranchConvShape& shape,
                            int launches);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_CONV_BRANCHES_LIB_DILATED_BRANCHES_H_
