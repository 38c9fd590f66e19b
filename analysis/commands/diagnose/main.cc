#include <iostream>
#include <string>
#include <vector>

#include "analysis/commands/diagnose/diagnose_command.h"
#include "common/base/resource_limits.h"

int main(int argc, char** argv) {
  streamlab::ReportResourceLimits();
  return streamlab::analysis::DiagnoseCommand(
      std::vector<std::string>(argv + 1, argv + argc), std::cout, std::cerr);
}
