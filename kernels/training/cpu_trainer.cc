// Channels lie last here. A vector is then eight channels of one pixel: the
// pool needs no shuffle, and a row of a patch is consecutive in memory.

#include "kernels/training/cpu_trainer.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "kernels/training/host_step.h"

// Compiled twice, and chosen as the program loads. Eigen can't do that.
#define STREAMLAB_WIDE [[gnu::target_clones("arch=x86-64-v3", "default")]]

namespace streamlab {
namespace {

// A choice is which of its window's four values a pooled one is, or this if
// ReLU made it zero.
constexpr int kDead = 4;

constexpr int64_t kLanes = 8;
using Floats [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = float;
using Ints [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = int32_t;

constexpr int64_t Whole(int64_t count) {
  return (count + kLanes - 1) / kLanes * kLanes;
}

// A square of pixels with a border of one, and room to read a vector past its
// end.
struct PaddedImage {
  PaddedImage(int64_t side, int64_t channels)
      : side(side),
        channels(channels),
        pitch((side + 2) * channels),
        values((side + 2) * pitch + kLanes) {}

  float* At(int64_t y, int64_t x) {
    return values.data() + (y + 1) * pitch + (x + 1) * channels;
  }

  // Calls `visit` on each value inside the border, channel by channel.
  void ForEach(auto visit) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t y = 0; y < side; ++y) {
        float* row = At(y, 0) + c;
        for (int64_t x = 0; x < side; ++x) visit(row[x * channels]);
      }
    }
  }

  int64_t side;
  int64_t channels;
  int64_t pitch;
  std::vector<float> values;
};

struct Conv {
  Conv(const CnnShape& cnn, int layer)
      : relu(layer + 1 < CnnShape::kConvs),
        first_parameter(cnn.FirstParameter(layer)),
        in(cnn.channels[layer]),
        out(cnn.Outputs(layer)),
        side(cnn.Side(layer + 1)),
        row(Whole(3 * in)),
        by_tap((9 * in + 1) * Whole(out)),
        by_output(out * 3 * row),
        sums(by_output.size() + out),
        choices(side * side * Whole(out)) {}

  // Calls visit(parameter, output, tap, input) for each weight.
  void ForEachWeight(auto visit) const {
    for (int64_t at = first_parameter, o = 0; o < out; ++o) {
      for (int64_t c = 0; c < in; ++c) {
        for (int64_t tap = 0; tap < 9; ++tap) visit(at++, o, tap, c);
      }
    }
  }
  int64_t first_bias() const { return first_parameter + 9 * in * out; }
  int64_t InRows(int64_t o, int64_t tap, int64_t c) const {
    return (o * 3 + tap / 3) * row + tap % 3 * in + c;
  }

  bool relu;
  int64_t first_parameter;
  int64_t in;
  int64_t out;
  int64_t side;                  // After pooling.
  int64_t row;                   // A row of a patch, in whole vectors.
  std::vector<float> by_tap;     // [input][tap][output], and then the bias.
  std::vector<float> by_output;  // As InRows has it, padded with zeros.
  std::vector<float> sums;  // The gradients, likewise, and then the bias's.
  std::vector<int32_t> choices;  // [y][x][output]
};

void Arrange(const float* parameters, Conv& conv) {
  const int64_t width = Whole(conv.out);
  conv.ForEachWeight([&](int64_t at, int64_t o, int64_t tap, int64_t c) {
    conv.by_tap[(c * 9 + tap) * width + o] = parameters[at];
    conv.by_output[conv.InRows(o, tap, c)] = parameters[at];
  });
  std::copy_n(parameters + conv.first_bias(), conv.out,
              conv.by_tap.end() - width);
}

// One pooled pixel of kVectors * 8 channels, from number `first`.
template <int kVectors>
[[gnu::always_inline]] inline void Pool(const Conv& conv, const float* patch,
                                        int64_t pitch, int64_t first,
                                        float* pooled, int32_t* choices) {
  const int64_t width = Whole(conv.out);
  const float* weight = conv.by_tap.data() + first;
  Floats sums[kVectors][4];
  for (int v = 0; v < kVectors; ++v) {
    for (Floats& sum : sums[v]) {
      sum = reinterpret_cast<const Floats*>(weight + 9 * conv.in * width)[v];
    }
  }
  for (int64_t c = 0; c < conv.in; ++c) {
#pragma GCC unroll 9
    for (int tap = 0; tap < 9; ++tap, weight += width) {
#pragma GCC unroll 4
      for (int at = 0; at < 4; ++at) {
        const float x = patch[(at / 2 + tap / 3) * pitch +
                              (at % 2 + tap % 3) * conv.in + c];
        for (int v = 0; v < kVectors; ++v) {
          sums[v][at] += reinterpret_cast<const Floats*>(weight)[v] * x;
        }
      }
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    Floats best = sums[v][0];
    Ints choice = {};
#pragma GCC unroll 3
    for (int at = 1; at < 4; ++at) {
      choice = sums[v][at] > best ? at : choice;
      best = sums[v][at] > best ? sums[v][at] : best;
    }
    if (conv.relu) {
      choice = best <= 0 ? kDead : choice;
      best = best <= 0 ? 0 : best;
    }
    reinterpret_cast<Floats*>(pooled + first)[v] = best;
    reinterpret_cast<Ints*>(choices + first)[v] = choice;
  }
}

// A pixel's last vector spills zeros onto the pixels after it, which are either
// yet to be written or the border.
STREAMLAB_WIDE void Forward(Conv& conv, PaddedImage& input,
                            PaddedImage& output) {
  const int64_t width = Whole(conv.out);
  int32_t* choices = conv.choices.data();
  for (int64_t y = 0; y < conv.side; ++y) {
    for (int64_t x = 0; x < conv.side; ++x, choices += width) {
      const float* patch = input.At(2 * y - 1, 2 * x - 1);
      int64_t first = 0;
      for (; first + 2 * kLanes <= width; first += 2 * kLanes) {
        Pool<2>(conv, patch, input.pitch, first, output.At(y, x), choices);
      }
      if (first == width) continue;
      Pool<1>(conv, patch, input.pitch, first, output.At(y, x), choices);
    }
  }
}

// For each pooled value of a row and a channel that isn't dead: its gradient,
// and where the patch under its choice starts.
struct ActiveValue {
  float slope;
  int32_t patch;
};

// `below` is null for the first layer. A row at a time stays in the L1 cache.
STREAMLAB_WIDE void Backward(Conv& conv, PaddedImage& input,
                             PaddedImage& slopes, PaddedImage* below) {
  const int64_t pitch = input.pitch;
  const int64_t width = Whole(conv.out);
  const int64_t shifts[] = {0, conv.in, pitch, pitch + conv.in, 0};
  std::array<ActiveValue, CnnShape::kMaxSide / 2> live;
  for (int64_t y = 0; y < conv.side; ++y) {
    for (int64_t o = 0; o < conv.out; ++o) {
      const int32_t* choices = conv.choices.data() + y * conv.side * width + o;
      const float* slope = slopes.At(y, 0) + o;
      int64_t count = 0;
      for (int64_t x = 0; x < conv.side; ++x) {
        const int32_t choice = choices[x * width];
        live[count] = {slope[x * conv.out],
                       static_cast<int32_t>(2 * x * conv.in + shifts[choice])};
        count += choice != kDead ? 1 : 0;
      }
      float bias = 0;
      for (int64_t i = 0; i < count; ++i) bias += live[i].slope;
      conv.sums[conv.by_output.size() + o] += bias;
      for (int64_t lane = 0; lane < conv.row; lane += kLanes) {
        const float* from = input.At(2 * y - 1, -1) + lane;
        const int64_t own = o * 3 * conv.row + lane;
        Floats sums[3] = {};
        for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 3
          for (int r = 0; r < 3; ++r) {
            sums[r] += live[i].slope * *reinterpret_cast<const Floats*>(
                                           from + live[i].patch + r * pitch);
          }
        }
        for (int r = 0; r < 3; ++r) {
          *reinterpret_cast<Floats*>(&conv.sums[own + r * conv.row]) += sums[r];
          if (below == nullptr) continue;
          const Floats weights = *reinterpret_cast<const Floats*>(
              &conv.by_output[own + r * conv.row]);
          float* to = below->At(2 * y - 1 + r, -1) + lane;
          for (int64_t i = 0; i < count; ++i) {
            *reinterpret_cast<Floats*>(to + live[i].patch) +=
                live[i].slope * weights;
          }
        }
      }
    }
  }
}

void Collect(Conv& conv, double* gradient) {
  conv.ForEachWeight([&](int64_t at, int64_t o, int64_t tap, int64_t c) {
    gradient[at] += conv.sums[conv.InRows(o, tap, c)];
  });
  for (int64_t o = 0; o < conv.out; ++o) {
    gradient[conv.first_bias() + o] += conv.sums[conv.by_output.size() + o];
  }
  std::ranges::fill(conv.sums, 0);
}

}  // namespace

struct CpuTrainer::Layers {
  double AddImage(const CnnShape& cnn, const float* image, int label,
                  const float* parameters, double* gradient) {
    values[0].ForEach([&](float& value) { value = *image++; });
    for (int layer = 0; layer < CnnShape::kConvs; ++layer) {
      Forward(convs[layer], values[layer], values[layer + 1]);
    }
    float* feature = features.data();
    values.back().ForEach([&](float value) { *feature++ = value; });
    const double loss =
        training::Head(cnn, label, parameters, features.data(), gradient);
    feature = features.data();
    slopes.back().ForEach([&](float& slope) { slope = *feature++; });
    for (int layer = CnnShape::kConvs - 1; layer >= 0; --layer) {
      PaddedImage* below = layer > 0 ? &slopes[layer - 1] : nullptr;
      if (below != nullptr) std::ranges::fill(below->values, 0);
      Backward(convs[layer], values[layer], slopes[layer], below);
    }
    // The images' sums are moved over once, after the last.
    if (++images % cnn.batch == 0) {
      for (Conv& conv : convs) Collect(conv, gradient);
    }
    return loss;
  }

  std::vector<Conv> convs;
  std::vector<PaddedImage> values;  // What goes into each layer.
  std::vector<PaddedImage> slopes;  // Of what comes out of each conv.
  std::vector<float> features;
  int64_t images = 0;
};

CpuTrainer::CpuTrainer(const TrainingShape& shape)
    : shape_(shape), layers_(std::make_unique<Layers>()) {
  const CnnShape& cnn = shape.cnn;
  layers_->values.emplace_back(cnn.side, cnn.channels[0]);
  for (int layer = 0; layer < CnnShape::kConvs; ++layer) {
    layers_->convs.emplace_back(cnn, layer);
    layers_->values.emplace_back(cnn.Side(layer + 1), cnn.Outputs(layer));
    layers_->slopes.push_back(layers_->values.back());
  }
  layers_->features.resize(cnn.features());
}

CpuTrainer::~CpuTrainer() = default;

void CpuTrainer::Step(const TrainingArrays& arrays) {
  const CnnShape& cnn = shape_.cnn;
  for (int model = 0; model < shape_.models; ++model) {
    for (Conv& conv : layers_->convs) {
      Arrange(arrays.parameters + int64_t{model} * cnn.parameter_count(), conv);
    }
    training::StepOnHost(shape_, arrays, model, [&](auto... arguments) {
      return layers_->AddImage(cnn, arguments...);
    });
  }
}

}  // namespace streamlab
