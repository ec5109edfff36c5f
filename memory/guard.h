#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <keel/core/memory_account.h>
#include <keel/core/metrics.h>
#include <keel/core/options.h>
#include <keel/memory/heap_trend.h>
#include <keel/memory/probe.h>

namespace keel {

struct MemoryOptions {
  /// `kExact` differs from `kAssert` only for a HostGuard, which it makes allow no change at all.
  enum class Check : uint8_t { kAssert, kWarn, kOff, kExact };
  static inline const std::vector<std::string> kCheckNames = {"assert", "warn", "off", "exact"};
  Check check = Check::kAssert;  ///< For tensors.
  Check heap = Check::kWarn;
  std::vector<std::string> bounded{};  ///< For a HostGuard.

  void declare(OptionReader& reader) {
    reader.add("check", check,
               "What to do if tensors leak; `exact` also stops any change in your Python's",
               kCheckNames);
    reader.add("heap", heap, "What to do if the heap keeps growing", {"assert", "warn", "off"});
    reader.add("bounded", bounded,
               "Names of Python buffers that fill up to a limit, and so are no leak");
  }
};

/// Growth that a MemoryGuard has found.
struct MemoryAlarm {
  std::string message;  ///< What grew, where, and by how much.
  bool fatal = false;   ///< Whether that check is set to `assert`.
  int64_t epoch = 0;    ///< An epoch in which it grew.
  /// The heap's growth in bytes an epoch, or 0 if the alarm is about tensors.
  double heap_rate = 0;
  bool explained = false;  ///< Whether the message names the line, so that no replay is needed.

  [[nodiscard]] bool is_about_heap() const { return heap_rate > 0; }
};

/// Judges the memory of a program that Keel runs inside, such as a user's Python.
class HostGuard {
 public:
  virtual ~HostGuard() = default;

  /// The first call is for the last epoch of the warm-up.
  virtual std::vector<MemoryAlarm> end_epoch(int64_t epoch) = 0;
  /// Whether a change in Keel's own tensors may be the host's doing. Its code may keep tensors that
  /// Keel has passed to it, and on an accelerator its other threads move the same counters.
  virtual bool may_have_caused(c10::Device device, int64_t bytes) = 0;
  virtual std::string summary() = 0;
};

/// Finds leaks in a training loop, by checks that begin after the warm-up:
///
/// - Tensors, on the device and on the CPU, must be exactly the same at the end of every epoch.
/// - The bytes that an accelerator's allocator has reserved must not keep rising.
/// - The heap, which holds autograd graphs and containers, must not keep growing. That is a trend,
///   which takes 10 epochs or more to show.
///
/// They cover the whole process, so whatever other code keeps between epochs counts as growth. With
/// a HostGuard, the first two cover only Keel's own tensors, and the host judges all the rest.
///
///     keel::MemoryGuard guard(device);
///     for (int epoch = 1; epoch <= 100; ++epoch) {
///       train_one_epoch();
///       guard.end_epoch(epoch);
///     }
class MemoryGuard {
 public:
  using AlarmHandler = std::function<void(const MemoryAlarm&)>;

  /// The readings at the end of this many epochs are the baseline.
  static constexpr int kWarmUpEpochs = 2;

  /// A check whose counters ignore a trial allocation cannot be made. That throws InputError if the
  /// check is set to `assert`, and otherwise gives a warning.
  explicit MemoryGuard(c10::Device device, const MemoryOptions& options = {},
                       std::shared_ptr<HostGuard> host = nullptr);

  /// Beside a host, Keel's own CPU tensors are those of this account.
  [[nodiscard]] MemoryAccount* account() const { return account_; }
  /// Runs `update`. An accelerator's allocator has only totals, so beside a host, Keel's own change
  /// there is the one across this call.
  Metrics watch_update(const std::function<Metrics()>& update);

  /// Call it when an epoch's temporaries are gone. Growth throws MemoryError under `assert`, and
  /// goes to standard error under `warn`. An epoch that skipped its update does not count as
  /// warm-up, since what the update allocates lazily is still to come. Returns `memory_allocated`,
  /// `memory_peak`, `rss` and `heap`, in bytes, and on an accelerator `memory_reserved`.
  Metrics end_epoch(int64_t epoch, bool updated = true);

  /// From now on, alarms go to `handler` instead of being thrown or printed. An empty one undoes
  /// that.
  void on_alarm(AlarmHandler handler) { handler_ = std::move(handler); }

  [[nodiscard]] bool is_warming_up() const { return warm_up_left_ > 0; }
  /// The epochs whose tensors were compared with the baseline, or 0 if any differed.
  [[nodiscard]] int64_t constant_epochs() const { return changed_in_ ? 0 : compared_; }
  /// Whether the heap has been read for long enough to judge, and has shown no steady growth.
  [[nodiscard]] bool heap_is_flat() const { return trend_.has_judged() && !heap_growth_; }
  /// A line each on what was checked, and what was found.
  [[nodiscard]] std::string tensor_summary() const;
  [[nodiscard]] std::string heap_summary() const;

 private:
  struct Counter {
    MemoryProbe probe;
    MemoryReading baseline{};
    MemoryReading latest{};
    MemoryReading own{};  // Beside a host, on an accelerator.
  };

  [[nodiscard]] MemoryReading read(const Counter& counter) const;
  void check_tensors(int64_t epoch, bool warming_up);
  void check_reserved(int64_t epoch, bool warming_up);
  void check_heap(int64_t epoch, bool warming_up);
  void raise(const MemoryAlarm& alarm) const;

  MemoryOptions options_;
  std::shared_ptr<HostGuard> host_;
  MemoryAccount* account_;
  AlarmHandler handler_;
  int warm_up_left_ = kWarmUpEpochs;

  std::vector<Counter> counters_;  // The device's, and then the CPU's if that is another.
  int64_t compared_ = 0;
  std::optional<int64_t> changed_in_;

  int64_t own_reserved_ = 0;  // Beside a host: its change across the updates.
  int64_t highest_reserved_ = 0;
  std::vector<std::pair<int64_t, int64_t>>
      reserved_rises_;  // Each one's epoch, and the bytes before it

  bool heap_readable_;
  std::optional<int64_t> heap_baseline_;
  int64_t heap_ = 0;
  detail::HeapTrend trend_;
  std::optional<detail::HeapTrend::Growth> heap_growth_;  // The latest that was reported.
  int64_t heap_grew_until_ = 0;
};

}  // namespace keel
