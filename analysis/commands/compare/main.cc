#include <iostream>
#include <string>
#include <vector>

#include "analysis/commands/compare/compare_command.h"
#include "common/base/resource_limits.h"

int main(int argc, char** argv) {
  streamlab::ReportResourceLimits();
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return streamlab::analysis::CompareCommand(arguments, std::cout, std::cerr);
}
