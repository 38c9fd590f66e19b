#include "common/prefetch/engine.h"

#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/prefetch/test_link.h"
#include "common/prefetch/test_script.h"
#include "common/testing/support.h"

namespace streamlab::prefetch {
namespace {

using Piece = Prefetcher::Piece;

class EngineTest : public testing::Test {
 protected:
  // `before` runs first for each piece, and may fail it.
  std::unique_ptr<Engine> Start(const Script& script,
                                const Prefetcher::Work& before = nullptr) {
    const Limits limits = Limits::For(script.options).value();
    auto link = std::make_unique<ThreadedLink>(
        limits, script.memory.first(kScriptBytes / 2));
    link_ = link.get();
    return std::make_unique<Engine>(
        limits, script.options.host_threads, std::move(link),
        [&script, before](const Piece& piece, CUstream_st* stream) {
          if (absl::Status status =
                  before ? before(piece, stream) : absl::OkStatus();
              !status.ok()) {
            return status;
          }
          reinterpret_cast<Lane*>(stream)->Add(
              [piece, work = script.WorkOn(piece.item, piece.offset)] {
                work.RunOnHost(static_cast<uint8_t*>(piece.data), piece.bytes);
              });
          return absl::OkStatus();
        },
        issuer_);
  }

  Script Unkept(uint32_t seed) {
    Script script(seed, memory_.data());
    for (Prefetcher::Item& item : script.items) item.keep = false;
    return script;
  }

  static absl::Status SubmitAll(const Script& script, Engine& engine) {
    for (const Prefetcher::Item& item : script.items) {
      if (absl::Status status = engine.Submit(item); !status.ok()) {
        return status;
      }
    }
    return engine.Close();
  }

  std::vector<std::byte> memory_ = std::vector<std::byte>(kScriptBytes);
  ThreadedLink* link_ = nullptr;
  Engine::Issuer issuer_ = Engine::Issuer::kOwnThread;
};

TEST_F(EngineTest, RandomScriptsGiveWhatOneByOneWould) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    if (seed == 25) issuer_ = Engine::Issuer::kCaller;
    const Script script(seed, memory_.data());
    const Script::Outcome expected = script.Expected();
    const auto read = [](const void* result, std::vector<uint8_t>& into) {
      std::copy_n(static_cast<const uint8_t*>(result), into.size(),
                  into.begin());
      return nullptr;
    };
    ASSERT_TRUE(script.Play(*Start(script), read) == expected) << seed;
  }
}

TEST_F(EngineTest, AFailureFinishesEveryItemBeforeItAndNoOther) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    issuer_ =
        seed % 3 == 2 ? Engine::Issuer::kCaller : Engine::Issuer::kOwnThread;
    const Script script = Unkept(seed);
    int64_t victim = 2 * int64_t{seed};
    while (script.BytesOf(victim) == 0) ++victim;
    const Script::Outcome expected = script.Expected(victim);
    const auto engine = Start(script, [&](const Piece& piece, CUstream_st*) {
      if (piece.item == victim && seed % 2 == 0) {
        throw std::runtime_error("no luck");
      }
      return piece.item == victim ? absl::DataLossError("no luck")
                                  : absl::OkStatus();
    });
    EXPECT_THAT(
        SubmitAll(script, *engine),
        FailsWith(absl::StrCat("item ", victim, " failed: no luck; the first ",
                               victim, " of")));
    EXPECT_EQ(engine->finished(), victim);
    EXPECT_TRUE(script.Snapshot() == expected.memory) << seed;
    EXPECT_THAT(engine->Submit({}), FailsWith("no luck"));
  }
}

TEST_F(EngineTest, CancellingFromAnotherThreadLeavesTheFinishedItemsRight) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    Script script = Unkept(seed);
    // An item that is cut short half way would leave a part of its output.
    script.options.piece_bytes = script.options.pinned_bytes = 1 << 20;
    for (Prefetcher::Item& item : script.items) item.element_bytes = 0;
    script.options.device_bytes = 1 << 17;
    const std::vector<uint8_t> before = script.Snapshot();
    Engine* running = nullptr;
    const auto engine = Start(script, [&](const Piece& piece, CUstream_st*) {
      if (piece.item >= seed) std::jthread([&] { running->Cancel(); }).join();
      return absl::OkStatus();
    });
    running = engine.get();
    EXPECT_TRUE(absl::IsCancelled(SubmitAll(script, *engine)));
    EXPECT_LT(engine->finished(), std::ssize(script.items));
    const std::vector<uint8_t> after = script.Snapshot();
    std::ranges::copy(std::as_bytes(std::span(before)), memory_.begin());
    EXPECT_TRUE(after == script.Expected(engine->finished()).memory) << seed;
  }
}

TEST_F(EngineTest, BorrowedSlotsHoldTheirItemsThoughTheHostRunsAhead) {
  constexpr int kItems = 200;
  constexpr size_t kBytes = 2048;
  const std::span<std::byte> pinned = std::span(memory_).first(7 * kBytes);
  for (size_t i = 0; i < pinned.size(); ++i) pinned[i] = std::byte(i / kBytes);
  const Limits limits =
      Limits::For({.device_bytes = 2 * kBytes, .pinned_bytes = 0}).value();
  Engine engine(limits, 0, std::make_unique<ThreadedLink>(limits, pinned),
                nullptr, Engine::Issuer::kCaller);
  std::atomic<bool> may_start = false;
  int right = 0;
  {
    Lane user;
    auto* const stream = reinterpret_cast<CUstream_st*>(&user);
    user.Add([&] { may_start.wait(false); });
    for (int item = 0; item < kItems; ++item) {
      const auto input = pinned.subspan(item % 7 * kBytes, kBytes);
      ASSERT_TRUE(engine.Submit({.input = input, .keep = true}).ok());
      const void* const slot = engine.Borrow(item, stream).value();
      user.Add([&right, input, slot] {
        right += std::memcmp(slot, input.data(), kBytes) == 0;
      });
      ASSERT_TRUE(engine.Return(item, stream).ok());
      if (item == 2) {  // The host has got this far with no work done.
        may_start = true;
        may_start.notify_one();
      }
    }
  }
  EXPECT_EQ(right, kItems);
}

TEST_F(EngineTest, AFaultOfTheCardEndsEveryWait) {
  const Script script = Unkept(3);
  const auto engine = Start(script);
  link_->faulted = true;
  EXPECT_THAT(SubmitAll(script, *engine), FailsWith("faulted; the first 0 of"));
}

TEST_F(EngineTest, ItemsFinishWhileTheCallerDoesSomethingElse) {
  const Script script = Unkept(4);
  const auto engine = Start(script);
  ASSERT_OK(engine->Submit(script.items[0]));
  while (engine->finished() == 0) std::this_thread::yield();
  ASSERT_OK(
      engine->Submit(script.items[1]));  // The destructor sees to this one.
}

TEST_F(EngineTest, MisuseGetsAnErrorAndNoHang) {
  Script script = Unkept(5);
  script.items[0] = {script.memory.first(9)};
  Engine* running = nullptr;
  const auto engine = Start(script, [&](const Piece&, CUstream_st*) {
    EXPECT_THAT(running->Wait(0), FailsWith("work function"));
    return absl::OkStatus();
  });
  running = engine.get();
  EXPECT_THAT(engine->Wait(0), FailsWith("no item 0"));
  ASSERT_OK(engine->Submit(script.items[0]));
  EXPECT_THAT(engine->Release(0, nullptr), FailsWith("wasn't kept"));
  EXPECT_OK(engine->Close());
  EXPECT_OK(engine->Close());
  EXPECT_THAT(engine->Submit({}), FailsWith("closed"));
}

}  // namespace
}  // namespace streamlab::prefetch
