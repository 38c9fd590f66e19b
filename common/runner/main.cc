#include "common/base/data_files.h"
#include "common/base/resource_limits.h"
#include "common/runner/runner.h"

int main(int argc, char** argv) {
  streamlab::ReportResourceLimits();
  streamlab::ShareDataFilesWithChildren();
  return streamlab::RunExperiments(
      {argv + 1, argv + argc},
      {.experiments = streamlab::FindDataFiles(".studies"),
       .peers = streamlab::FindDataFiles("/torch_peer.py"),
       .recorded_runs = streamlab::RecordedRuns()});
}
