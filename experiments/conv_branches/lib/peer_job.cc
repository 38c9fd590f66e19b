#include "experiments/conv_branches/lib/peer_job.h"

#include <string>

#include "nlohmann/json.hpp"

namespace streamlab {

std::string ToPeerJob(const Network& network) {
  nlohmann::json job = {
      {"dtype", PrecisionName(network.branches[0].layers[0].precision)}};
  for (const Network::Branch& branch : network.branches) {
    const Layer& first = branch.layers[0];
    const OutputOptions allowed = ToleranceAfter(branch.layers);
    nlohmann::json layers;
    for (const Layer& layer : branch.layers) {
      layers.push_back({{"op", OpName(layer)},
                        {"in", layer.in.c},
                        {"out", layer.out().c},
                        {"kernel", layer.kernel},
                        {"stride", layer.stride},
                        {"padding", layer.padding},
                        {"dilation", layer.dilation},
                        {"groups", layer.groups},
                        {"bias", layer.bias},
                        {"relu", layer.relu}});
    }
    job["branches"].push_back(
        {{"shape", {first.in.n, first.in.c, first.in.h, first.in.w}},
         {"channels_last", first.layout == Layout::kNhwc},
         {"own_input", branch.has_own_input},
         {"tolerance", allowed.tolerance},
         {"relative", allowed.relative},
         {"layers", layers}});
  }
  return job.dump();
}

}  // namespace streamlab
