#include <iostream>
#include <string>
#include <vector>

#include "analysis/commands/report/report_command.h"
#include "common/base/resource_limits.h"

int main(int argc, char** argv) {
  streamlab::ReportResourceLimits();
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return streamlab::analysis::ReportCommand(arguments, std::cout, std::cerr);
}
