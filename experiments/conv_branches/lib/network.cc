#include "experiments/conv_branches/lib/network.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <ranges>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/format.h"
#include "kernels/cudnn.h"

namespace streamlab {
namespace {

double Flops(const Layer& layer) {
  return (layer.is_conv() ? 2 : 1) * static_cast<double>(layer.out().count()) *
         static_cast<double>(layer.taps());
}

// If it read and wrote everything once.
double Bytes(const Layer& layer) {
  return static_cast<double>(
      SizeOf(StorageOf(layer.precision)) *
      (layer.in.count() + layer.out().count() + layer.weight_count() +
       (layer.is_conv() && layer.bias ? layer.out_channels : 0)));
}

std::string Cost(double flops, double bytes) {
  constexpr const char* kPrefixes[] = {"", "k", "M", "G", "T"};
  size_t prefix = 0;
  for (; flops >= 1000 && prefix + 1 < std::size(kPrefixes); ++prefix) {
    flops /= 1000;
  }
  return absl::StrFormat("%7s %sFLOP %10s", FormatNumber(flops),
                         kPrefixes[prefix], FormatBytes(bytes));
}

std::string Name(const Layer& layer) {
  const auto pair = [](const Layer::Pair& p) {
    return absl::StrCat(p[0], "x", p[1]);
  };
  const Layer plain;
  std::string name = OpName(layer);
  if (!layer.linear) absl::StrAppend(&name, " ", pair(layer.kernel));
  if (layer.relu) name += " relu";
  if (!layer.bias) name += " no bias";
  if (layer.stride != plain.stride) name += " stride " + pair(layer.stride);
  if (layer.padding != plain.padding) name += " padding " + pair(layer.padding);
  if (layer.dilation != plain.dilation) {
    name += " dilation " + pair(layer.dilation);
  }
  if (layer.groups > 1) absl::StrAppend(&name, " groups ", layer.groups);
  return name;
}

std::string DescribeInput(const Network::Branch& branch) {
  const Layer& first = branch.layers[0];
  return absl::StrCat(
      "input ", ToString(first.in, branch.rank), ", ",
      PrecisionName(first.precision),
      branch.rank == 4 && first.layout == Layout::kNhwc ? ", nhwc" : "");
}

// What the channels that reach `layers` must be a multiple of.
int64_t ChannelUnit(absl::Span<const Layer> layers) {
  const auto conv = std::ranges::find_if(layers, &Layer::is_conv);
  return conv == layers.end() ? 1 : conv->groups;
}

// The side of the smallest input that leaves every layer two outputs across, or
// as many as it has.
int64_t SmallestSide(absl::Span<const Layer> layers, int axis) {
  int64_t side = 1;
  for (const Layer& layer : std::views::reverse(layers)) {
    const int64_t outputs =
        std::min(std::max<int64_t>(side, 2), layer.OutSide(axis));
    side = (outputs - 1) * layer.stride[axis] + layer.Extent(axis) -
           2 * layer.padding[axis];
  }
  return side;
}

// A small input that all of `readers` can take.
TensorShape SmallInput(const std::vector<const Network::Branch*>& readers) {
  TensorShape small = {2, 1, 5, 4};
  for (const Network::Branch* branch : readers) {
    small.c = std::lcm(small.c, ChannelUnit(branch->layers));
    small.h = std::max(small.h, SmallestSide(branch->layers, 0));
    small.w = std::max(small.w, SmallestSide(branch->layers, 1));
  }
  const TensorShape& real = readers[0]->layers[0].in;
  return {std::min(small.n, real.n), std::min(3 * small.c, real.c),
          std::min(small.h, real.h), std::min(small.w, real.w)};
}

void Shrink(TensorShape in, absl::Span<Layer> layers) {
  for (size_t i = 0; i < layers.size(); ++i) {
    Layer& layer = layers[i];
    const int64_t unit =
        std::lcm(layer.groups, ChannelUnit(layers.subspan(i + 1)));
    layer.in = in;
    layer.out_channels =
        std::min(layer.out_channels, unit * (2 + layer.out_channels % 3));
    in = layer.out();
  }
}

}  // namespace

std::string ToString(const TensorShape& shape, size_t rank) {
  if (rank == 4) {
    return absl::StrCat(shape.n, "x", shape.c, "x", shape.h, "x", shape.w);
  }
  return absl::StrCat(
      rank == 2 && shape.n == 1 ? "" : absl::StrCat(shape.n, "x"), shape.h, "x",
      shape.c);
}

const char* OpName(const Layer& layer) {
  constexpr const char* kOps[] = {"conv", "max_pool", "avg_pool"};
  return layer.linear ? "linear" : kOps[static_cast<int>(layer.op)];
}

const char* PrecisionName(Precision precision) {
  constexpr const char* kNames[] = {"float32", "tf32", "float16", "bfloat16"};
  return kNames[static_cast<int>(precision)];
}

bool Fits(const TensorShape& shape) {
  double product = 1;
  for (const int64_t size : {shape.n, shape.c, shape.h, shape.w}) {
    product *= static_cast<double>(size);
  }
  return product <= kMaxCudnnElements;
}

// In units of the output's root mean square. A sum of n terms rounds n times,
// which in a long sum add like a random walk, and a transform costs about as
// much as a thousand more. A narrow type rounds each layer's factors and
// result: those add likewise, and the largest of millions is a dozen times the
// mean.
OutputOptions ToleranceAfter(absl::Span<const Layer> layers) {
  // Fewer values than this may all be near 0. They are expected to be near 1.
  constexpr int64_t kEnoughForAMean = 32;
  double sums = 0;
  for (const Layer& layer : layers) {
    const auto taps = static_cast<double>(layer.taps());
    sums += 0x1p-23 * (1024 + std::min(taps, 64 * std::sqrt(taps)));
  }
  const Precision precision = layers[0].precision;
  const double roundoff = precision == Precision::kFloat32    ? 0
                          : precision == Precision::kBfloat16 ? 0x1p-8
                                                              : 0x1p-11;
  return {.tolerance = sums + 24 * roundoff * std::sqrt(layers.size()),
          .relative = layers.back().out().count() >= kEnoughForAMean,
          .type = StorageOf(precision)};
}

absl::StatusOr<Network> Network::WithBatch(int64_t batch) const {
  Network network = *this;
  for (Branch& branch : network.branches) {
    for (Layer& layer : branch.layers) {
      layer.in.n = batch;
      for (const TensorShape& shape : {layer.in, layer.out()}) {
        if (Fits(shape)) continue;
        return absl::InvalidArgumentError(absl::StrCat(
            "a tensor of ", ToString(shape, branch.rank),
            " overflows the limit of ", kMaxCudnnElements, " elements"));
      }
    }
  }
  return network;
}

Network Network::Shrunk() const {
  std::vector<const Branch*> sharing;
  for (const Branch& branch : branches) {
    if (!branch.has_own_input) sharing.push_back(&branch);
  }
  const TensorShape shared =
      sharing.empty() ? TensorShape() : SmallInput(sharing);
  Network small = *this;
  for (Branch& branch : small.branches) {
    Shrink(branch.has_own_input ? SmallInput({&branch}) : shared,
           absl::MakeSpan(branch.layers));
  }
  return small;
}

std::vector<std::vector<size_t>> Network::MergeGroups() const {
  struct Open {
    size_t group;
    Layer merged;
  };
  std::map<Layer, Open> open;  // By the layer with one output channel.
  std::vector<std::vector<size_t>> groups;
  for (size_t b = 0; b < branches.size(); ++b) {
    const Layer& first = branches[b].layers[0];
    if (branches[b].has_own_input || !first.is_conv() || first.groups > 1) {
      groups.push_back({b});
      continue;
    }
    Layer key = first;
    key.out_channels = 1;
    if (const auto found = open.find(key); found != open.end()) {
      auto& [group, merged] = found->second;
      merged.out_channels += first.out_channels;
      if (std::max(merged.out().count(), merged.weight_count()) <=
          kMaxCudnnElements) {
        groups[group].push_back(b);
        continue;
      }
    }
    open.insert_or_assign(key, Open{groups.size(), first});
    groups.push_back({b});
  }
  return groups;
}

std::string Network::Describe() const {
  std::string text;
  const auto shares =
      std::ranges::find(branches, false, &Branch::has_own_input);
  if (shares != branches.end()) text = "  " + DescribeInput(*shares) + "\n";
  double flops = 0;
  double bytes = 0;
  for (size_t first = 0, end = 0; first < branches.size(); first = end) {
    const Branch& branch = branches[first];
    while (end < branches.size() && branches[end] == branch) ++end;
    const auto copies = static_cast<double>(end - first);
    absl::StrAppend(
        &text,
        copies == 1
            ? absl::StrCat("  branch ", end)
            : absl::StrCat("  each of branches ", first + 1, " to ", end),
        branch.has_own_input ? ", on its own " + DescribeInput(branch) : "",
        "\n");
    for (const Layer& layer : branch.layers) {
      absl::StrAppendFormat(&text, "    %-40s -> %-18s %s\n", Name(layer),
                            ToString(layer.out(), branch.rank),
                            Cost(Flops(layer), Bytes(layer)));
      flops += copies * Flops(layer);
      bytes += copies * Bytes(layer);
    }
  }
  return text + absl::StrFormat("  %-64s %s\n\n", "in all", Cost(flops, bytes));
}

}  // namespace streamlab
