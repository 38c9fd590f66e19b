#include "experiments/conv_branches/lib/network_file.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/status_macros.h"
#include "common/input/toml_table.h"
#include "kernels/cudnn.h"

namespace streamlab {
namespace {

constexpr int64_t kMaxWindow = 1 << 15;  // Of a kernel, a stride and the like.

// Lower case, with no spaces, hyphens or underscores.
std::string Plain(std::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(text),
                             {{"_", ""}, {"-", ""}, {" ", ""}});
}

// Plain, and without a module's name, as in torch.float16.
std::string LastName(std::string_view text) {
  return Plain(text.substr(text.rfind('.') + 1));
}

// What a branch's first layer reads.
struct Input {
  std::optional<TensorShape> shape;
  size_t rank = 4;
  Precision precision = Precision::kFloat32;
  Layout layout = Layout::kNchw;
};

absl::Status Overflow(const TomlTable& table, std::string_view key,
                      const std::string& what) {
  return table.Error(key, absl::StrCat(what, " overflows the limit of ",
                                       kMaxCudnnElements, " elements"));
}

absl::Status CheckRange(const TomlTable& table, std::string_view key,
                        int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return table.Error(
      key,
      absl::StrCat("\"", key, "\" has ", value, ", and must be ",
                   value > most ? absl::StrCat("within the limit of ", most)
                   : least == 0 ? "0 or more"
                                : "positive"));
}

absl::StatusOr<int64_t> ReadCount(const TomlTable& table, std::string_view key,
                                  int64_t most,
                                  std::optional<int64_t> otherwise = {}) {
  ASSIGN_OR_RETURN(const int64_t count, table.Get<int64_t>(key, otherwise));
  RETURN_IF_ERROR(CheckRange(table, key, count, 1, most));
  return count;
}

absl::StatusOr<Layer::Pair> ReadPair(const TomlTable& table,
                                     std::string_view key,
                                     std::optional<Layer::Pair> otherwise = {},
                                     int64_t least = 1) {
  if (otherwise && !table.Has(key)) return *otherwise;
  ASSIGN_OR_RETURN(const auto values, table.Get<std::vector<int64_t>>(key));
  if (values.empty() || values.size() > 2) {
    return table.Error(
        key, absl::StrCat("\"", key,
                          "\" must be a number, or a pair such as [1, 7]"));
  }
  for (const int64_t value : values) {
    RETURN_IF_ERROR(CheckRange(table, key, value, least, kMaxWindow));
  }
  return Layer::Pair{values.front(), values.back()};
}

// The padding on each side that makes the output ceil(input / stride) long.
absl::StatusOr<Layer::Pair> SamePadding(const TomlTable& table, Layer layer) {
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t side = axis == 0 ? layer.in.h : layer.in.w;
    const int64_t wanted = (side + layer.stride[axis] - 1) / layer.stride[axis];
    const int64_t extent = layer.Extent(axis);
    const int64_t needed =
        std::max<int64_t>(0, (wanted - 1) * layer.stride[axis] + extent - side);
    layer.padding[axis] = extent % 2 == 1 ? extent / 2 : (needed + 1) / 2;
    if (layer.OutSide(axis) != wanted) {
      return table.Error("padding",
                         "\"same\" padding for this even kernel would be "
                         "uneven, which cuDNN lacks; give padding as a number");
    }
  }
  return layer.padding;
}

absl::StatusOr<Layer::Pair> ReadPadding(const TomlTable& table,
                                        const Layer& layer) {
  const absl::StatusOr<std::string> word =
      table.Get<std::string>("padding", layer.is_conv() ? "same" : "valid");
  if (!word.ok()) return ReadPair(table, "padding", {}, /*least=*/0);
  if (Plain(*word) == "same") return SamePadding(table, layer);
  if (Plain(*word) == "valid") return Layer::Pair{0, 0};
  return table.Error(
      "padding", "\"padding\" must be \"same\", \"valid\", a number or a pair");
}

absl::Status ReadConv(const TomlTable& table, bool linear, Layer& layer) {
  RETURN_IF_ERROR(
      linear ? table.AllowOnly({"op", "out", "bias", "relu"})
             : table.AllowOnly({"op", "out", "kernel", "stride", "padding",
                                "dilation", "groups", "bias", "relu"}));
  ASSIGN_OR_RETURN(layer.out_channels,
                   ReadCount(table, "out", kMaxCudnnElements));
  ASSIGN_OR_RETURN(layer.relu, table.Get<bool>("relu", false));
  ASSIGN_OR_RETURN(layer.bias, table.Get<bool>("bias", true));
  layer.linear = linear;
  if (linear) return absl::OkStatus();
  ASSIGN_OR_RETURN(layer.kernel, ReadPair(table, "kernel"));
  ASSIGN_OR_RETURN(layer.stride, ReadPair(table, "stride", layer.stride));
  ASSIGN_OR_RETURN(layer.dilation, ReadPair(table, "dilation", layer.dilation));
  ASSIGN_OR_RETURN(layer.padding, ReadPadding(table, layer));
  ASSIGN_OR_RETURN(layer.groups,
                   ReadCount(table, "groups", kMaxCudnnElements, 1));
  if (layer.in.c % layer.groups == 0 &&
      layer.out_channels % layer.groups == 0) {
    return absl::OkStatus();
  }
  return table.Error("groups",
                     absl::StrCat(layer.groups, " groups must divide both the ",
                                  layer.in.c, " input channels and the ",
                                  layer.out_channels, " output channels"));
}

absl::Status ReadPool(const TomlTable& table, Layer& layer) {
  RETURN_IF_ERROR(table.AllowOnly({"op", "kernel", "stride", "padding"}));
  ASSIGN_OR_RETURN(layer.kernel, ReadPair(table, "kernel"));
  ASSIGN_OR_RETURN(layer.stride, ReadPair(table, "stride", layer.kernel));
  ASSIGN_OR_RETURN(layer.padding, ReadPadding(table, layer));
  if (2 * layer.padding[0] <= layer.kernel[0] &&
      2 * layer.padding[1] <= layer.kernel[1]) {
    return absl::OkStatus();
  }
  return table.Error("padding",
                     "a pool's padding may be at most half its kernel");
}

absl::StatusOr<Layer> ReadLayer(const TomlTable& table, const Input& input) {
  const TensorShape& in = *input.shape;
  if (!table.Has("op")) {  // Perhaps it is misspelt.
    RETURN_IF_ERROR(table.AllowOnly({"op", "out", "kernel", "stride", "padding",
                                     "dilation", "groups", "bias", "relu"}));
  }
  ASSIGN_OR_RETURN(const std::string typed, table.Get<std::string>("op"));
  const std::string op(absl::StripSuffix(LastName(typed), "2d"));
  Layer layer = {
      .in = in, .precision = input.precision, .layout = input.layout};
  if (input.rank < 4 && (op == "conv" || op == "maxpool" || op == "avgpool")) {
    return table.Error(
        "op",
        absl::StrCat(
            "\"", typed,
            "\" needs an input of four sizes, [N, C, H, W], and this one has ",
            input.rank));
  }
  if (op == "conv" || op == "linear") {
    RETURN_IF_ERROR(ReadConv(table, op == "linear", layer));
  } else if (op == "maxpool" || op == "avgpool") {
    layer.op = op == "maxpool" ? Layer::Op::kMaxPool : Layer::Op::kAvgPool;
    RETURN_IF_ERROR(ReadPool(table, layer));
  } else {
    return table.Error(
        "op", absl::StrCat("unknown op \"", typed,
                           "\"; choose conv, linear, max_pool or avg_pool"));
  }
  const TensorShape out = layer.out();
  if (out.h == 0 || out.w == 0) {
    return table.Error(
        "kernel",
        absl::StrCat("the kernel spans ", layer.Extent(0), "x", layer.Extent(1),
                     ", and doesn't fit its input of ", ToString(in),
                     " with that padding"));
  }
  if (!Fits(out)) {
    return Overflow(table, "out", "the output of " + ToString(out, input.rank));
  }
  if (layer.is_conv() && !Fits(layer.filter())) {
    return Overflow(table, "out", "the number of weights");
  }
  return layer;
}

absl::StatusOr<Precision> ReadPrecision(const TomlTable& table) {
  constexpr std::pair<std::string_view, Precision> kSpellings[] = {
      {"float32", Precision::kFloat32},    {"fp32", Precision::kFloat32},
      {"f32", Precision::kFloat32},        {"float", Precision::kFloat32},
      {"single", Precision::kFloat32},     {"tf32", Precision::kTf32},
      {"tensorfloat32", Precision::kTf32}, {"float16", Precision::kFloat16},
      {"fp16", Precision::kFloat16},       {"f16", Precision::kFloat16},
      {"half", Precision::kFloat16},       {"bfloat16", Precision::kBfloat16},
      {"bf16", Precision::kBfloat16}};
  ASSIGN_OR_RETURN(const std::string typed,
                   table.Get<std::string>("dtype", "float32"));
  const std::string name = LastName(typed);
  for (const auto& [spelling, precision] : kSpellings) {
    if (name == spelling) return precision;
  }
  return table.Error(
      "dtype", absl::StrCat("unknown dtype \"", typed,
                            "\"; choose float32, tf32, float16 or bfloat16"));
}

absl::Status ReadShape(const TomlTable& table, std::string_view key,
                       Input& input) {
  ASSIGN_OR_RETURN(const auto sizes, table.Get<std::vector<int64_t>>(key));
  input.rank = sizes.size();
  if (input.rank < 2 || input.rank > 4) {
    return table.Error(key,
                       absl::StrCat("\"", key,
                                    "\" must be [N, C, H, W], [batch, tokens, "
                                    "features] or [tokens, features]"));
  }
  for (const int64_t size : sizes) {
    RETURN_IF_ERROR(CheckRange(table, key, size, 1, INT64_MAX));
  }
  if (input.rank == 4) {
    input.shape = {sizes[0], sizes[1], sizes[2], sizes[3]};
  } else {
    input.shape = {input.rank == 3 ? sizes[0] : 1, sizes.back(),
                   sizes[input.rank - 2]};
  }
  if (Fits(*input.shape)) return absl::OkStatus();
  return Overflow(table, key,
                  "the input of " + ToString(*input.shape, input.rank));
}

absl::StatusOr<Input> ReadInput(const TomlTable& table) {
  RETURN_IF_ERROR(table.AllowOnly({"shape", "dtype", "layout"}));
  Input input;
  if (table.Has("shape")) RETURN_IF_ERROR(ReadShape(table, "shape", input));
  ASSIGN_OR_RETURN(input.precision, ReadPrecision(table));
  ASSIGN_OR_RETURN(const std::string typed,
                   table.Get<std::string>("layout", "nchw"));
  const std::string layout = LastName(typed);
  if (layout == "nhwc" || layout == "channelslast") {
    input.layout = Layout::kNhwc;
  } else if (layout != "nchw" && layout != "contiguousformat") {
    return table.Error("layout", absl::StrCat("unknown layout \"", typed,
                                              "\"; choose nchw or nhwc"));
  }
  return input;
}

// `input = [...]`, or a table with that `shape`, replaces the shared shape.
absl::StatusOr<Input> InputOfBranch(const TomlTable& branch, Input input) {
  if (const auto table = branch.Get<TomlTable>("input"); table.ok()) {
    RETURN_IF_ERROR(table->AllowOnly({"shape"}));
    RETURN_IF_ERROR(ReadShape(*table, "shape", input));
  } else if (branch.Has("input")) {
    RETURN_IF_ERROR(ReadShape(branch, "input", input));
  } else if (!input.shape) {
    return branch.Error("input",
                        "\"shape\" is missing from [input], and this branch "
                        "has no input of its own");
  }
  if (input.rank < 4) input.layout = Layout::kNhwc;
  return input;
}

// Where a layer differs from what the same words mean in PyTorch, or "".
std::string LayerNotice(const TomlTable& table, const Layer& layer,
                        bool reads_four_sizes) {
  const std::string op = table.Get<std::string>("op").value();
  std::string text;
  if (layer.is_conv() && Plain(op).ends_with("2d") && !table.Has("padding") &&
      layer.padding != Layer().padding) {
    text = absl::StrCat(
        op,
        " with no padding is padded \"same\" here, and not at all in "
        "PyTorch; write padding = 0 or padding = \"same\"");
  } else if (layer.linear && reads_four_sizes &&
             (layer.in.c == 1 || layer.in.w > 1)) {
    text = absl::StrCat(
        "linear takes ", ToString(layer.in), " as N, C, H, W, so it has ",
        layer.in.c, layer.in.c == 1 ? " feature" : " features",
        "; for features last, as in PyTorch, write [tokens, features] or "
        "[batch, tokens, features]");
  }
  return text.empty() ? "" : std::string(table.Error("op", text).message());
}

absl::Status ReadBranch(const TomlTable& table, const Input& shared,
                        int64_t& all_layers, Network& network) {
  RETURN_IF_ERROR(table.AllowOnly({"layers", "repeat", "input"}));
  ASSIGN_OR_RETURN(const int64_t repeat,
                   ReadCount(table, "repeat", kMaxBranches, 1));
  ASSIGN_OR_RETURN(const auto layers,
                   table.Get<std::vector<TomlTable>>("layers"));
  if (layers.empty()) return table.Error("layers", "a branch needs a layer");
  all_layers += repeat * std::ssize(layers);
  if (std::ssize(network.branches) + repeat > kMaxBranches ||
      all_layers > kMaxLayers) {
    return table.Error("repeat",
                       absl::StrCat("over the limit of ", kMaxBranches,
                                    " branches and ", kMaxLayers, " layers"));
  }
  ASSIGN_OR_RETURN(Input input, InputOfBranch(table, shared));
  Network::Branch branch = {.has_own_input = table.Has("input"),
                            .rank = input.rank};
  for (const TomlTable& entry : layers) {
    ASSIGN_OR_RETURN(const Layer layer, ReadLayer(entry, input));
    std::string notice =
        LayerNotice(entry, layer, branch.layers.empty() && input.rank == 4);
    if (!notice.empty()) network.notices.push_back(std::move(notice));
    branch.layers.push_back(layer);
    input.shape = layer.out();
  }
  network.branches.insert(network.branches.end(), repeat, branch);
  return absl::OkStatus();
}

bool HasFloat32Conv(const Network::Branch& branch) {
  return std::ranges::any_of(branch.layers, [](const Layer& layer) {
    return layer.is_conv() && !layer.linear &&
           layer.precision == Precision::kFloat32;
  });
}

}  // namespace

absl::StatusOr<Network> ReadNetwork(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const TomlTable top, TomlTable::Read(file));
  RETURN_IF_ERROR(top.AllowOnly({"input", "branch"}));
  ASSIGN_OR_RETURN(const TomlTable input, top.Get<TomlTable>("input"));
  ASSIGN_OR_RETURN(const Input shared, ReadInput(input));
  ASSIGN_OR_RETURN(const auto branches,
                   top.Get<std::vector<TomlTable>>("branch"));
  if (branches.empty()) return top.Error("branch", "there is no branch");
  Network network;
  int64_t all_layers = 0;
  for (const TomlTable& table : branches) {
    RETURN_IF_ERROR(ReadBranch(table, shared, all_layers, network));
  }
  const std::string dtype = input.Get<std::string>("dtype", "").value();
  if (Plain(dtype).starts_with("torch.") &&
      std::ranges::any_of(network.branches, HasFloat32Conv)) {
    network.notices.emplace_back(
        input
            .Error("dtype", dtype + " is float32 throughout here, while "
                                    "PyTorch's convs use TF32 by "
                                    "default; write dtype = \"tf32\" for that")
            .message());
  }
  return network;
}

}  // namespace streamlab
