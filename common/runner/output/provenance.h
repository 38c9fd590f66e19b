#ifndef STREAMLAB_COMMON_RUNNER_OUTPUT_PROVENANCE_H_
#define STREAMLAB_COMMON_RUNNER_OUTPUT_PROVENANCE_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/harness/protocol/options.h"
#include "common/results/json.h"
#include "common/runner/work_list.h"

namespace streamlab {

// The part of run.json that needs no CUDA. Runs are shared, so it holds no host
// name, user name or path.
Json DescribeHost(const std::vector<std::string>& arguments,
                  const Options& options);

// What --resume and the joining of shards compare. `programs` make up the
// build.
Json DescribeWork(const WorkList& work,
                  const std::vector<std::filesystem::path>& programs,
                  const Options& options);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_OUTPUT_PROVENANCE_H_
