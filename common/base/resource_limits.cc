#include "common/base/resource_limits.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

namespace streamlab {

void ReportResourceLimits() {
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler([] {
    std::fputs("error: out of memory\n", stderr);
    std::_Exit(2);
  });
}

}  // namespace streamlab
