#include "kernels/kernels.h"

#include <cstdint>
#include <vector>

#include "absl/log/check.h"
#include "kernels/log_softmax.h"

namespace streamlab {
namespace {

// A layer with a shape, weights and a bias.
template <typename Shape, typename Launcher, typename Reference>
Kernel WithWeights(const char* name, const Shape& shape,
                   const std::vector<Range>& reads, Range output,
                   Launcher launch, Reference reference) {
  return {.name = name,
          .reads = reads,
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                launch(shape, a.reads[0], a.reads[1], a.reads[2], a.writes[0],
                       stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                reference(shape, a.reads[0], a.reads[1], a.reads[2],
                          a.writes[0]);
              }};
}

}  // namespace

Kernel Conv2d(const Conv2dShape& shape, Range input, Range weights, Range bias,
              Range output) {
  CHECK(shape.kernel > 0 && shape.stride > 0 && shape.dilation > 0 &&
        shape.padding >= 0);
  CHECK_EQ(input.count, shape.input_count());
  CHECK_EQ(weights.count, shape.weight_count());
  CHECK_EQ(bias.count, shape.out_channels);
  CHECK_EQ(output.count, shape.output_count());
  return WithWeights("conv2d", shape, {input, weights, bias}, output,
                     LaunchConv2d, Conv2dReference);
}

Kernel BranchConv(const BranchConvShape& shape, Range input, Range weights,
                  Range bias, Range output) {
  CHECK_LE(shape.branches, BranchConvShape::kMaxBranches);
  CHECK(shape.kernel > 0 && shape.kernel % 2 == 1);
  for (int b = 0; b < shape.branches; ++b) CHECK_GT(shape.dilations[b], 0);
  CHECK(input.count == shape.input_count() &&
        output.count == shape.output_count());
  CHECK(weights.count == shape.weight_count() &&
        bias.count == shape.bias_count());
  return WithWeights("branch_conv", shape, {input, weights, bias}, output,
                     LaunchBranchConv, BranchConvReference);
}

Kernel Linear(const LinearShape& shape, Range input, Range weights, Range bias,
              Range output) {
  CHECK_EQ(input.count, shape.batch * shape.inputs);
  CHECK_EQ(weights.count, int64_t{shape.outputs} * shape.inputs);
  CHECK_EQ(bias.count, shape.outputs);
  CHECK_EQ(output.count, shape.batch * shape.outputs);
  return WithWeights("linear", shape, {input, weights, bias}, output,
                     LaunchLinear, LinearReference);
}

Kernel MaxPool(const MaxPoolShape& shape, Range input, Range output) {
  CHECK_GT(shape.window, 0);
  CHECK_EQ(input.count, shape.input_count());
  CHECK_EQ(output.count, shape.output_count());
  return {.name = "max_pool",
          .reads = {input},
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchMaxPool(shape, a.reads[0], a.writes[0], stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                MaxPoolReference(shape, a.reads[0], a.writes[0]);
              }};
}

Kernel LogSoftmax(int classes, Range input, Range output) {
  CHECK(classes > 0 && input.count % classes == 0);
  CHECK_EQ(input.count, output.count);
  const int64_t rows = input.count / classes;
  return {.name = "log_softmax",
          .reads = {input},
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchLogSoftmax(a.reads[0], a.writes[0], rows, classes,
                                 stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                LogSoftmaxReference(a.reads[0], a.writes[0], rows, classes);
              }};
}

Kernel Elementwise(Step step, int repeats, Range input, Range output) {
  CHECK_EQ(input.count, output.count);
  return {.name = "elementwise",
          .reads = {input},
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchElementwise(step, repeats, a.reads[0], a.writes[0],
                                  input.count, stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                ElementwiseReference(step, repeats, a.reads[0], a.writes[0],
                                     input.count);
              }};
}

Kernel Relu(Range input, Range output) {
  Kernel kernel = Elementwise(Step::kRelu, 1, input, output);
  kernel.name = "relu";
  return kernel;
}

Kernel Spin(const SpinShape& shape, Range output) {
  CHECK_EQ(output.count, shape.blocks);
  return {
      .name = "spin",
      .writes = {output},
      .launch =
          [=](const KernelArguments& a, cudaStream_t stream) {
            LaunchSpin(shape, a.writes[0], nullptr, stream);
          },
      .reference =
          [=](const KernelArguments& a) { SpinReference(shape, a.writes[0]); }};
}

Kernel StampedSpin(const SpinShape& shape, Range output, Range stamps) {
  CHECK_EQ(stamps.count, output.count * BlockStamp::kFloats);
  Kernel kernel = Spin(shape, output);
  kernel.writes.push_back(stamps);
  kernel.launch = [=](const KernelArguments& a, cudaStream_t stream) {
    LaunchSpin(shape, a.writes[0], reinterpret_cast<BlockStamp*>(a.writes[1]),
               stream);
  };
  return kernel;
}

Kernel FanOut(FanOutSettings settings, Range input, Range output) {
  CHECK(input.count > 0 && output.count % input.count == 0);
  const int copies = static_cast<int>(output.count / input.count);
  return {.name = "fan_out",
          .reads = {input},
          .writes = {output},
          .launch =
              [=](const KernelArguments& a, cudaStream_t stream) {
                LaunchFanOut(a.reads[0], a.writes[0], input.count, copies,
                             settings, stream);
              },
          .reference =
              [=](const KernelArguments& a) {
                FanOutReference(a.reads[0], a.writes[0], input.count, copies);
              }};
}

}  // namespace streamlab
