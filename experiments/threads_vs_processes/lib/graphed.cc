#include "experiments/threads_vs_processes/lib/graphed.h"

#include <cstdint>
#include <memory>

#include "common/cuda/owners.h"

namespace streamlab {

Kernel Graphed(Kernel kernel) {
  const auto graph = std::make_shared<GraphExec>();
  kernel.prepare = [graph, launch = kernel.launch](const KernelArguments& a,
                                                   cudaStream_t stream) {
    if (*graph == nullptr) {
      *graph = CaptureGraph(stream, [&] { launch(a, stream); });
    }
    return int64_t{0};
  };
  kernel.launch = [graph](const KernelArguments&, cudaStream_t stream) {
    CUDA_CHECK(cudaGraphLaunch(graph->get(), stream));
  };
  return kernel;
}

}  // namespace streamlab
