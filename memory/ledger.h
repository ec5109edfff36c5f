#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>

namespace keel {

/// While one exists, it records each of its thread's allocations that is still
/// alive. The tensor allocator reports to it, and so does `malloc` in a program that links
/// keel::heap_tracking. With none, a report costs one load.
class Ledger {
 public:
  enum class Kind : uint8_t { kHeap, kTensor };

  struct Origin {
    Kind kind;
    std::array<void*, 48> stack;  ///< Return addresses, innermost first, and then nulls.
    size_t block_size;

    auto operator<=>(const Origin&) const = default;
  };
  struct Amount {
    int64_t bytes = 0;
    int64_t blocks = 0;
    uint64_t newest = 0;  ///< The serial number of the block that was allocated last.
    /// The start of that block. In an object with virtual functions, it tells the type.
    const void* first_word = nullptr;
  };

  /// Hides the calling thread's allocations while it lives.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    bool was_recording_;
  };

  Ledger();
  ~Ledger();
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  /// From now on, blocks get their call stacks, which cost microseconds each.
  static void take_stacks();
  /// What is alive now, by where it came from.
  [[nodiscard]] static std::map<Origin, Amount> totals();
  /// Whether `malloc` reports here.
  [[nodiscard]] static bool sees_heap();

  static void allocated(void* address, size_t size, Kind kind) noexcept;
  static void freed(void* address) noexcept;
};

}  // namespace keel
