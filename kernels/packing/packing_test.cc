#include "kernels/packing.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/parallel.h"
#include "common/cuda/check.h"
#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "common/testing/support.h"
#include "kernels/packing/format.h"

namespace streamlab {
namespace {

using Values = std::vector<uint16_t>;

constexpr int64_t kBlock = packing_internal::kBlockValues;
constexpr int64_t kGuard = 256;
constexpr std::byte kPoison{0xa5};
constexpr uint16_t kPoisonValue = 0xa5a5;

Values NormalWeights(int64_t count) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal(0, 0.02F);
  Values values(count);
  for (uint16_t& value : values) {
    value = std::bit_cast<uint32_t>(normal(random)) >> 16;
  }
  return values;
}

// Random signs and mantissas. A share of the exponents is anything, and the
// rest are 0 or one of the 15 above `base`.
Values Mixed(int64_t count, int base, double share) {
  std::mt19937 random(count + base);
  std::bernoulli_distribution anything(share);
  Values values(count);
  for (uint16_t& value : values) {
    value = random();
    if (anything(random)) continue;
    const int code = static_cast<int>(random() % 16);
    value = (value & 0x807f) | (code == 0 ? 0 : base + code) << 7;
  }
  return values;
}

Values EveryPattern() {
  Values values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

struct Sample {
  std::string name;
  Values values;
  Packing packing = ChoosePackingReference(values);
};

std::vector<Sample> Samples() {
  std::vector<Sample> samples;
  const auto add_mixed = [&](int64_t count, int base, double share) {
    samples.push_back({absl::StrCat(count, " values above ", base, " with ",
                                    share, " of any exponent"),
                       Mixed(count, base, share)});
  };
  for (int count = 0; count <= 130; ++count) add_mixed(count, 110, 0.2);
  for (int over = -33; over <= 33; ++over) add_mixed(kBlock + over, 110, 0.01);
  std::mt19937 random(1);
  for (const double share : {0.0, 0.0001, 0.03, 1.0}) {
    for (int repeat = 0; repeat < 8; ++repeat) {
      const auto count = static_cast<int64_t>(random() % (5 * kBlock));
      add_mixed(count, static_cast<int>(random() % 241), share);
    }
  }
  add_mixed(2 * kElementsPerThread + kBlock + 77, 110, 0.001);  // Threaded.

  // Each base has a code for 16 of the 256 exponents.
  for (const int base : {0, 1, 112, 127, 239, 240}) {
    samples.push_back(
        {absl::StrCat("every pattern above ", base),
         EveryPattern(),
         {.count = 1 << 16, .exceptions = 240 << 8, .base_exponent = base}});
  }
  constexpr int64_t kCount = 2 * kBlock + 5;
  samples.push_back({"only exceptions",
                     Values(kCount, 0xffc1),
                     {.count = kCount, .exceptions = kCount}});
  Values edges(kCount, 0x3f80);
  for (const int64_t i : {int64_t{0}, kBlock - 1, 2 * kBlock, kCount - 1}) {
    edges[i] = 0x7f80;
  }
  samples.push_back({"infinities at the edges of blocks", edges});
  return samples;
}

template <typename T>
std::vector<T> BetweenGuards(const std::vector<T>& inner, int64_t before,
                             T poison) {
  std::vector<T> whole(before + inner.size() + kGuard, poison);
  std::ranges::copy(inner, whole.begin() + before);
  return whole;
}

template <typename T>
testing::AssertionResult Same(const std::vector<T>& actual,
                              const std::vector<T>& expected) {
  if (actual == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the first difference is at "
         << std::ranges::mismatch(actual, expected).in1 - actual.begin()
         << " of " << expected.size();
}

double PackedShare(const Values& values) {
  return static_cast<double>(ChoosePacking(values).bytes()) /
         static_cast<double>(2 * values.size());
}

TEST(PackingReference, LaysOutRowsThenCountsThenExceptions) {
  // The values are 1, -3, infinity and -0, and a 1 in the second row.
  const Values values = {0x3f80, 0xc040, 0x7f80, 0x8000, 0, 0, 0, 0, 0x3f81};
  const Packing packing = {.count = 9, .exceptions = 1, .base_exponent = 120};
  std::vector<std::byte> expected(48 + 8 + 4);
  expected[1] = std::byte{0x01};
  expected[2] = std::byte{0xc0};
  expected[6] = std::byte{0x80};
  expected[32] = std::byte{0x77};
  expected[34] = std::byte{0x08};
  expected[48] = std::byte{1};
  expected[56] = std::byte{2};
  expected[58] = std::byte{0x80};
  expected[59] = std::byte{0x7f};
  EXPECT_EQ(PackReference(packing, values), expected);
  EXPECT_EQ(UnpackReference(packing, expected), values);
}

TEST(Packing, MatchesTheReferenceAndRestoresEveryBitAtAnyAlignment) {
  int64_t before = kGuard;
  for (const auto& [name, values, packing] : Samples()) {
    SCOPED_TRACE(name);
    ++before;
    const Values source = BetweenGuards(values, before, kPoisonValue);
    const auto input = std::span(source).subspan(before, values.size());
    EXPECT_EQ(ChoosePacking(input), ChoosePackingReference(values));

    const std::vector<std::byte> expected = PackReference(packing, values);
    ASSERT_EQ(packing.bytes(), std::ssize(expected));
    EXPECT_TRUE(Same(UnpackReference(packing, expected), values));

    std::vector<std::byte> bytes(before + expected.size() + kGuard, kPoison);
    const auto packed = std::span(bytes).subspan(before, expected.size());
    ASSERT_OK(Pack(packing, input, packed));
    ASSERT_TRUE(Same(bytes, BetweenGuards(expected, before, kPoison)));

    Values output(source.size(), kPoisonValue);
    ASSERT_OK(Unpack(packing, packed,
                     std::span(output).subspan(before, values.size())));
    EXPECT_TRUE(Same(output, source));
  }
}

TEST(Packing, RestoresEveryPatternWithEveryBase) {
  const Values values = EveryPattern();
  for (int base = 0; base <= 240; ++base) {
    const Packing packing = {
        .count = 1 << 16, .exceptions = 240 << 8, .base_exponent = base};
    std::vector<std::byte> packed(packing.bytes());
    Values output(values.size(), kPoisonValue);
    ASSERT_OK(Pack(packing, values, packed));
    ASSERT_OK(Unpack(packing, packed, output));
    ASSERT_TRUE(Same(output, values)) << base;
  }
}

TEST(Packing, FindsTheOneBaseWithNoExceptions) {
  for (const int base : {0, 1, 110, 240}) {
    EXPECT_EQ(ChoosePacking(Mixed(1000, base, 0)),
              (Packing{.count = 1000, .base_exponent = base}));
  }
}

TEST(Packing, SavesAQuarterOfDenseAndOfPrunedWeights) {
  Values values = NormalWeights(200'000);
  EXPECT_LT(PackedShare(values), 0.752);
  // A mask that multiplies the weights leaves zeros of both signs.
  for (size_t i = 0; i < values.size(); i += 2) values[i] &= 0x8000;
  EXPECT_LT(PackedShare(values), 0.752);
  EXPECT_LT(PackedShare(Values(200'000)), 0.752);
  EXPECT_EQ(ChoosePacking({}).bytes(), 0);
}

// Only the pages that are touched take memory.
template <typename T>
auto SparseArray(int64_t count) {
  const size_t bytes = count * sizeof(T);
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const auto unmap = [bytes](T* array) { munmap(array, bytes); };
  return std::unique_ptr<T[], decltype(unmap)>(
      address == MAP_FAILED ? nullptr : static_cast<T*>(address), unmap);
}

TEST(Packing, UnpacksABlockWhoseIndicesAllPass32Bits) {
  constexpr int64_t kBefore = int64_t{1} << 32;  // Values, all exceptions.
  const Values tail = Mixed(1001, 110, 0.3);
  const Packing alone = ChoosePackingReference(tail);
  const std::vector<std::byte> piece = PackReference(alone, tail);
  constexpr int64_t kTailRowBytes = 1024 * 3 / 2;
  constexpr int64_t kRows = kBefore * 3 / 2;
  constexpr int64_t kEnd = kRows + kTailRowBytes + kBefore / kBlock * 8;
  constexpr int64_t kList = kEnd + 8 + kBefore * 4;
  const Packing whole = {.count = kBefore + alone.count,
                         .exceptions = kBefore + alone.exceptions,
                         .base_exponent = alone.base_exponent};
  ASSERT_EQ(whole.bytes(), kList + alone.exceptions * 4);

  const auto packed = SparseArray<std::byte>(whole.bytes());
  const auto values = SparseArray<uint16_t>(whole.count);
  if (!packed || !values) GTEST_SKIP() << "The address space is limited.";
  std::copy_n(piece.begin(), kTailRowBytes, &packed[kRows]);
  packing_internal::Store(&packed[kEnd - 8], kBefore);
  packing_internal::Store(&packed[kEnd], whole.exceptions);
  std::copy(piece.begin() + kTailRowBytes + 8, piece.end(), &packed[kList]);
  packing_internal::UnpackBlock({whole.count, whole.base_exponent},
                                kBefore / kBlock, packed.get(), values.get());
  EXPECT_TRUE(
      Same(Values(values.get() + kBefore, values.get() + whole.count), tail));
}

TEST(Packing, RefusesValuesThatHaveChanged) {
  const Values values = Mixed(1000, 110, 0.1);
  const Packing packing = ChoosePacking(values);
  for (const Values& changed : {Values(1000, 0x7f80), Values(1000, 0)}) {
    std::vector<std::byte> bytes(packing.bytes() + kGuard, kPoison);
    EXPECT_THAT(Pack(packing, changed, std::span(bytes).first(packing.bytes())),
                FailsWith("have changed"));
    EXPECT_EQ(std::count(bytes.end() - kGuard, bytes.end(), kPoison), kGuard);
  }
}

TEST(Packing, RefusesWrongSizesAndImpossiblePackings) {
  Values values(32);
  std::vector<std::byte> packed(56);
  const Packing packing = ChoosePacking(values);
  EXPECT_THAT(Pack(packing, std::span(values).first(31), packed),
              FailsWith("of 32 values in 56 bytes, but was given 31 values"));
  EXPECT_THAT(Unpack(packing, std::span(packed).first(55), values),
              FailsWith("and 55 bytes"));
  for (const Packing& bad : {Packing{.count = -1},
                             {.count = 32, .exceptions = -1},
                             {.count = 32, .exceptions = 33},
                             {.count = 32, .base_exponent = -1},
                             {.count = 32, .base_exponent = 241}}) {
    EXPECT_THAT(Pack(bad, values, packed), FailsWith("No packing has"));
    EXPECT_THAT(Unpack(bad, packed, values), FailsWith("No packing has"));
    EXPECT_THAT(LaunchUnpack(bad, nullptr, nullptr, nullptr),
                FailsWith("No packing has"));
  }
}

TEST(Packing, ChecksALaunchBeforeItUsesTheDevice) {
  alignas(16) std::byte memory[256] = {};
  const auto launch = [&](int from, int to) {
    return LaunchUnpack({.count = 32}, memory + from, memory + to, nullptr);
  };
  EXPECT_THAT(launch(8, 128), FailsWith("aligned to 16 bytes"));
  EXPECT_THAT(launch(0, 130), FailsWith("aligned to 16 bytes"));
  EXPECT_THAT(launch(0, 48), FailsWith("overlap"));
  EXPECT_THAT(launch(48, 0), FailsWith("overlap"));
  EXPECT_OK(LaunchUnpack({}, nullptr, nullptr, nullptr));
}

// Unpacks on the device, from and into poisoned memory, and expects `values`
// between guards that are whole. The default stream orders the steps.
void ExpectDeviceRestores(const Packing& packing,
                          const std::vector<std::byte>& packed,
                          const Values& values) {
  constexpr int64_t kBefore = kGuard + 16;  // Aligned to no more than is asked.
  const auto poisoned = [](int64_t bytes) {
    DeviceBuffer buffer = AllocateDevice(bytes).value();
    CUDA_CHECK(cudaMemset(buffer.get(), std::to_integer<int>(kPoison), bytes));
    return buffer;
  };
  Values output(kBefore / 2 + values.size() + kGuard);
  const int64_t output_bytes = 2 * std::ssize(output);
  const DeviceBuffer from = poisoned(kBefore + packing.bytes() + kGuard);
  const DeviceBuffer to = poisoned(output_bytes);
  float* const source = from.get() + kBefore / sizeof(float);
  if (!packed.empty()) {
    CUDA_CHECK(cudaMemcpy(source, packed.data(), packed.size(),
                          cudaMemcpyHostToDevice));
  }
  ASSERT_OK(LaunchUnpack(packing, source, to.get() + kBefore / sizeof(float),
                         nullptr));
  CUDA_CHECK(cudaMemcpy(output.data(), to.get(), output_bytes,
                        cudaMemcpyDeviceToHost));
  EXPECT_TRUE(Same(output, BetweenGuards(values, kBefore / 2, kPoisonValue)));
}

TEST(PackingGpu, RestoresWhatTheReferencePacked) {
  ASSERT_OK(OpenDevice(0));
  for (const auto& [name, values, packing] : Samples()) {
    SCOPED_TRACE(name);
    ExpectDeviceRestores(packing, PackReference(packing, values), values);
  }
}

// Packs `count` values that repeat `period`, and unpacks them on both sides.
void ExpectBothRestore(const Values& period, int64_t count) {
  ASSERT_OK(OpenDevice(0));
  Values values(count);
  for (int64_t i = 0; i < count; i += std::ssize(period)) {
    std::copy_n(period.begin(), std::min(std::ssize(period), count - i),
                values.begin() + i);
  }
  const Packing packing = ChoosePacking(values);
  std::vector<std::byte> packed(packing.bytes());
  ASSERT_OK(Pack(packing, values, packed));
  ExpectDeviceRestores(packing, packed, values);
  Values output(count);
  ASSERT_OK(Unpack(packing, packed, output));
  EXPECT_TRUE(Same(output, values));
}

// On a full card a block's warps drift apart, so an exception that was written
// too early would be overwritten.
TEST(PackingGpu, PatchesExceptionsLastOnAFullCard) {
  ExpectBothRestore(Mixed(100'003, 110, 0.05), 50'000'001);
}

TEST(PackingGpu, RestoresAHugeArray) {
  ExpectBothRestore(Mixed(100'003, 110, 0.001),
                    (int64_t{1} << 32) + 3 * kBlock + 5);
}

}  // namespace
}  // namespace streamlab
