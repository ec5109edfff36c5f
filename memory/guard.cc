#include <keel/memory/guard.h>

#include <cmath>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/platform/machine.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/memory/heap.h>

namespace keel {
namespace {

using Check = MemoryOptions::Check;

constexpr const char* kHeapUnreadable =
    "glibc's totals do not follow this program's allocations, as under a sanitizer or another "
    "allocator";

std::string with_sign(int64_t value) { return (value < 0 ? "" : "+") + with_commas(value); }

std::string describe_change(int64_t epoch, c10::Device device, const MemoryReading& before,
                            const MemoryReading& after) {
  const int64_t bytes = after.allocated_bytes - before.allocated_bytes;
  const int64_t requested = after.requested_bytes - before.requested_bytes;
  return concat("memory ", bytes > 0 ? "grew" : "changed", " in epoch ", epoch, " on ",
                device.str(), ": ", with_commas(before.allocated_bytes), " -> ",
                with_commas(after.allocated_bytes), " bytes (", with_sign(bytes), ", ",
                requested != bytes ? concat(with_sign(requested), " requested, ") : "",
                with_sign(after.blocks - before.blocks), " blocks)");
}

void give_up(Check& check, const std::string& reason) {
  if (check == Check::kAssert) throw InputError(reason);
  if (std::exchange(check, Check::kOff) == Check::kWarn) warn(reason);
}

}  // namespace

MemoryGuard::MemoryGuard(c10::Device device, const MemoryOptions& options,
                         std::shared_ptr<HostGuard> host)
    : options_(options),
      host_(std::move(host)),
      account_(host_ ? MemoryAccount::open() : nullptr),
      counters_{{MemoryProbe(device)}},
      heap_readable_(heap_responds()) {
  if (options_.check == Check::kExact) options_.check = Check::kAssert;
  if (host_) options_.heap = Check::kOff;
  if (!device.is_cpu()) counters_.push_back({MemoryProbe(c10::kCPU)});
  for (const Counter& counter : counters_) {
    const c10::Device where = counter.probe.device();
    if (options_.check == Check::kOff || counter.probe.responds()) continue;
    if (host_ && (where.is_cpu() || host_->may_have_caused(where, 0))) continue;
    give_up(options_.check,
            concat("the memory guard cannot vouch for this run: a trial tensor did not move all of "
                   "the counters on ",
                   counter.probe.device().str(),
                   ". Use PyTorch's own caching allocator (no backend:cudaMallocAsync in "
                   "PYTORCH_CUDA_ALLOC_CONF or PYTORCH_ALLOC_CONF, and no "
                   "PYTORCH_NO_CUDA_MEMORY_CACHING), or set memory.check=off"));
  }
  if (!heap_readable_) {
    give_up(options_.heap, concat("the heap cannot be checked: ", kHeapUnreadable,
                                  "; memory.heap=off does without the check"));
  }
}

Metrics MemoryGuard::watch_update(const std::function<Metrics()>& update) {
  Counter& counter = counters_.front();
  if (!host_ || counter.probe.device().is_cpu()) return update();
  const MemoryReading before = counter.probe.read();
  const int64_t reserved = counter.probe.reserved_bytes();
  Metrics metrics = update();
  own_reserved_ += counter.probe.reserved_bytes() - reserved;
  const MemoryReading after = counter.probe.read();
  counter.own.allocated_bytes += after.allocated_bytes - before.allocated_bytes;
  counter.own.requested_bytes += after.requested_bytes - before.requested_bytes;
  counter.own.blocks += after.blocks - before.blocks;
  return metrics;
}

MemoryReading MemoryGuard::read(const Counter& counter) const {
  if (!host_) return counter.probe.read();
  if (!counter.probe.device().is_cpu()) return counter.own;
  return {account_->bytes, account_->bytes, account_->blocks};
}

Metrics MemoryGuard::end_epoch(int64_t epoch, bool updated) {
  const bool warming_up = warm_up_left_ > 0;
  if (warming_up && updated) --warm_up_left_;
  check_tensors(epoch, warming_up);
  check_reserved(epoch, warming_up);
  if (heap_readable_) check_heap(epoch, warming_up);
  if (host_ && warm_up_left_ == 0) {
    for (const MemoryAlarm& alarm : host_->end_epoch(epoch)) raise(alarm);
  }
  const MemoryProbe& probe = counters_.front().probe;
  Metrics metrics = {{"memory_allocated", probe.read().allocated_bytes},
                     {"memory_peak", probe.take_peak()},
                     {"rss", resident_bytes()},
                     {"heap", heap_readable_ ? static_cast<double>(heap_) : kMissing}};
  if (!probe.device().is_cpu())
    metrics.set("memory_reserved", static_cast<double>(probe.reserved_bytes()));
  return metrics;
}

// A batch with more episode ends than any before may take one more segment, and that is no leak.
void MemoryGuard::check_reserved(int64_t epoch, bool warming_up) {
  constexpr size_t kMostRises = 4;
  constexpr int64_t kSettled = 100;  // Epochs without a rise
  const MemoryProbe& probe = counters_.front().probe;
  const int64_t now = host_ ? own_reserved_ : probe.reserved_bytes();
  const int64_t before =
      std::exchange(highest_reserved_, warming_up ? now : std::max(highest_reserved_, now));
  if (warming_up || now <= before || options_.check == Check::kOff) return;
  if (host_ && host_->may_have_caused(probe.device(), now - before)) return;
  if (!reserved_rises_.empty() && epoch - reserved_rises_.back().first > kSettled)
    reserved_rises_.clear();
  reserved_rises_.emplace_back(epoch, before);
  if (reserved_rises_.size() < kMostRises) return;
  const auto [first, start] = std::exchange(reserved_rises_, {}).front();
  changed_in_ = changed_in_.value_or(first);
  raise(
      {.message = concat(
           "reserved memory on ", probe.device().str(), " rose ", kMostRises, " times from epoch ",
           first, " to ", epoch, ", by ", with_commas(now - start),
           " bytes, as it does if CUDA graphs or streams pile up, or tensors keep getting larger"),
       .fatal = options_.check == Check::kAssert,
       .epoch = epoch,
       .explained = true});
}

void MemoryGuard::check_tensors(int64_t epoch, bool warming_up) {
  const bool comparing = !warming_up && options_.check != Check::kOff;
  compared_ += comparing ? 1 : 0;
  for (Counter& counter : counters_) {
    const MemoryReading previous = std::exchange(counter.latest, read(counter));
    if (warming_up) counter.baseline = counter.latest;
    if (!comparing || counter.latest == counter.baseline) continue;
    const int64_t bytes = counter.latest.requested_bytes - counter.baseline.requested_bytes;
    if (host_ && host_->may_have_caused(counter.probe.device(), bytes)) {
      counter.baseline = counter.latest;
      continue;
    }
    changed_in_ = changed_in_.value_or(epoch);
    const bool fatal = options_.check == Check::kAssert;
    if (!fatal && counter.latest == previous) continue;
    raise({(host_ ? "Keel's own " : "") +
               describe_change(epoch, counter.probe.device(), counter.baseline, counter.latest),
           fatal, epoch});
  }
}

void MemoryGuard::check_heap(int64_t epoch, bool warming_up) {
  heap_ = heap_bytes();
  if (warm_up_left_ > 0) return;
  if (warming_up) heap_baseline_ = heap_;
  if (options_.heap == Check::kOff) return;
  const auto growth = trend_.add(epoch, heap_);
  if (!growth) return;
  trend_ = {};
  heap_grew_until_ = epoch;
  // Growth at much the same rate is the one already reported, going on.
  constexpr double kAlike = 4;
  const double ratio = heap_growth_ ? growth->bytes_per_epoch / heap_growth_->bytes_per_epoch : 0;
  if (options_.heap == Check::kWarn && ratio > 1 / kAlike && ratio < kAlike) return;
  heap_growth_ = growth;
  raise({concat("the heap grew by ", format_bytes(growth->bytes_per_epoch),
                " an epoch since epoch ", growth->since_epoch, ", to ",
                format_bytes(static_cast<double>(heap_)), " in epoch ", epoch),
         options_.heap == Check::kAssert, growth->steep_epoch, growth->bytes_per_epoch});
}

void MemoryGuard::raise(const MemoryAlarm& alarm) const {
  if (handler_) return handler_(alarm);
  const std::string message =
      alarm.message + (alarm.explained ? "" : "; `keel memcheck` shows where");
  if (alarm.fatal) throw MemoryError(message);
  warn(message);
}

std::string MemoryGuard::tensor_summary() const {
  std::vector<std::string> amounts;
  amounts.reserve(counters_.size());
  for (const Counter& counter : counters_) {
    amounts.push_back(
        concat(with_commas((host_ ? counter.probe.read() : counter.latest).allocated_bytes),
               amounts.empty() ? " tensor bytes on " : " on ", counter.probe.device().str()));
  }
  const std::string held = join(amounts, " and ") + (host_ ? "; Keel's own" : ",");
  if (options_.check == Check::kOff) return held + " not checked";
  if (changed_in_) return concat(held, " changed since epoch ", *changed_in_);
  if (compared_ == 0) return held + " not checked: no epoch followed the warm-up";
  return concat(held, " unchanged in the ", counted(compared_, "epoch"), " after warm-up");
}

std::string MemoryGuard::heap_summary() const {
  if (host_) return host_->summary();
  if (!heap_readable_) return concat("not checked: ", kHeapUnreadable);
  std::string held = format_bytes(static_cast<double>(heap_));
  if (heap_baseline_) {
    const auto growth = static_cast<double>(heap_ - *heap_baseline_);
    held += concat(", ", growth < 0 ? '-' : '+', format_bytes(std::abs(growth)), " since warm-up");
  }
  if (options_.heap == Check::kOff) return held + "; not checked";
  if (heap_growth_) {
    return concat(held, "; it grew by ", format_bytes(heap_growth_->bytes_per_epoch),
                  " an epoch from epoch ", heap_growth_->since_epoch, " to ", heap_grew_until_,
                  " at least");
  }
  if (!trend_.has_judged())
    return held + "; not checked: a trend needs 10 epochs after the warm-up";
  return held + "; no steady growth was found";
}

}  // namespace keel
