#include <keel/memory/ledger.h>

#include <execinfo.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <utility>

#include <keel/core/errors.h>

namespace keel {
namespace {

struct Block {
  Ledger::Origin origin;
  uint64_t serial;
};

// malloc calls in here at any time, even before constructors run, so these need none. Any other
// model of thread-local storage may itself call malloc.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool recording = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool inside = false;
constinit bool with_stacks = false;
constinit uint64_t allocations = 0;
constinit std::mutex mutex;
constinit std::atomic<std::unordered_map<void*, Block>*> blocks = nullptr;

// Runs `work` on the table, unless there is none or this is the table's own allocation.
template <typename Work>
void with_blocks(const Work& work) {
  if (blocks.load(std::memory_order_relaxed) == nullptr || inside) return;
  inside = true;
  {
    const std::lock_guard lock(mutex);
    if (blocks != nullptr) work(*blocks);
  }
  inside = false;
}

}  // namespace

Ledger::Pause::Pause() : was_recording_(std::exchange(recording, false)) {}
Ledger::Pause::~Pause() { recording = was_recording_; }

Ledger::Ledger() {
  if (blocks != nullptr) throw Error("only one leak search can run at a time");
  std::array<void*, 1> frame{};
  backtrace(frame.data(), 1);  // Its first call loads the unwinder, which allocates.
  blocks = new std::unordered_map<void*, Block>;
  with_stacks = false;
  recording = true;
}

Ledger::~Ledger() {
  recording = false;
  std::unique_lock lock(mutex);
  const auto* const table = blocks.exchange(nullptr);
  lock.unlock();
  delete table;
}

void Ledger::take_stacks() { with_stacks = true; }

std::map<Ledger::Origin, Ledger::Amount> Ledger::totals() {
  std::map<Origin, Amount> totals;
  with_blocks([&](const auto& table) {
    for (const auto& [address, block] : table) {
      Amount& amount = totals[block.origin];
      amount.bytes += static_cast<int64_t>(block.origin.block_size);
      ++amount.blocks;
      if (block.serial < amount.newest || block.origin.block_size < sizeof(void*)) continue;
      amount.newest = block.serial;
      amount.first_word = *static_cast<const void* const*>(address);
    }
  });
  return totals;
}

bool Ledger::sees_heap() {
  const Ledger ledger;
  void* volatile trial = std::malloc(1);
  const bool seen = !totals().empty();
  std::free(trial);
  return seen;
}

void Ledger::allocated(void* address, size_t size, Kind kind) noexcept {
  if (!recording || address == nullptr) return;
  with_blocks([&](auto& table) {
    Block& block = table[address] = {{kind, {}, size}, ++allocations};
    if (with_stacks)
      backtrace(block.origin.stack.data(), static_cast<int>(block.origin.stack.size()));
  });
}

void Ledger::freed(void* address) noexcept {
  with_blocks([&](auto& table) { table.erase(address); });
}

}  // namespace keel
