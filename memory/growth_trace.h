#pragma once

#include <map>

#include <keel/memory/leak_finder.h>
#include <keel/memory/ledger.h>

namespace keel {

/// Measures what the calling thread allocates and keeps. It knows only the blocks allocated while
/// it lives, so run the code under test before `begin` too: a block that merely replaces an older
/// one then cancels out.
class GrowthTrace {
 public:
  /// Throws InputError if the device's counters do not respond.
  explicit GrowthTrace(c10::Device device);

  void begin();
  /// Takes the growth since `begin`, which the calls below then give.
  void measure();

  /// Bytes requested on the device, plus those on the CPU.
  [[nodiscard]] int64_t tensor_bytes() const { return growth_.tensor_bytes; }
  [[nodiscard]] int64_t heap_bytes() const;
  /// It needs `Ledger::take_stacks` before `begin`. The lines that kept memory, with bytes divided
  /// by `repeats`. A kept autograd graph comes first, as one site, and then the others from the
  /// largest down. `only_tensors` leaves out what no tensor operator allocated.
  [[nodiscard]] std::vector<LeakSite> sites(const std::string& part, double repeats,
                                            bool only_tensors = false) const;

 private:
  struct Snapshot {
    int64_t tensor_bytes = 0;
    std::map<Ledger::Origin, Ledger::Amount> totals;
  };

  [[nodiscard]] Snapshot snapshot() const;

  MemoryProbe probe_;
  Ledger ledger_;
  Snapshot first_;
  Snapshot growth_;
};

}  // namespace keel
