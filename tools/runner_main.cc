// Joins the runner to the analysis, since neither depends on the other.

#include "analysis/terminal/run_tables.h"
#include "analysis/terminal/summaries.h"
#include "common/runner/runner.h"

int main(int argc, char** argv) {
  return streamlab::RunnerMain(
      argc, argv,
      {.tables = streamlab::analysis::DescribeTables,
       .recorded_tables = streamlab::analysis::DescribeRecorded,
       .answers = streamlab::analysis::DescribeAnswers,
       .claims = streamlab::analysis::DescribeClaims});
}
