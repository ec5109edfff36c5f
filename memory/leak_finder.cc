#include <keel/memory/leak_finder.h>

#include <algorithm>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/memory/ledger.h>
#include <keel/memory/stacks.h>
#include <keel/tensors/device.h>

namespace keel {
namespace {

struct Snapshot {
  int64_t tensor_bytes = 0;
  std::map<Ledger::Origin, Ledger::Amount> totals;
};

bool same_line(const StackFrame& a, const StackFrame& b) {
  return a.file == b.file && a.line == b.line && a.function == b.function;
}

// The change by origin over the measured repeats. The warm-up is recorded too, so that a block
// which merely replaces an older one cancels out.
Snapshot measure_growth(const Part& part, const MemoryProbe& probe, const LeakOptions& options,
                        bool stacks) {
  const MemoryProbe host(c10::kCPU);
  const Ledger ledger(stacks);
  Snapshot growth;
  for (const auto& [count, sign] :
       {std::pair{options.warm_up, -1}, std::pair{options.repeats, 1}}) {
    for (int i = 0; i < count; ++i) part.repeat();
    const Ledger::Pause own_bookkeeping;
    growth.tensor_bytes += sign * (host.read().requested_bytes +
                                   (probe.device().is_cpu() ? 0 : probe.read().requested_bytes));
    for (const auto& [origin, amount] : Ledger::totals()) {
      growth.totals[origin].bytes += sign * amount.bytes;
    }
  }
  std::erase_if(growth.totals, [](const auto& entry) { return entry.second.bytes == 0; });
  return growth;
}

std::vector<LeakSite> find_sites(const std::string& name, const Snapshot& growth, double repeats) {
  std::vector<LeakSite> sites;
  for (const auto& [origin, amount] : growth.totals) {
    const std::vector<StackFrame> stack = resolve_stack(origin.stack);
    // A leaked GPU tensor splits the free blocks, and whichever line allocates next gets the record
    // of the new piece.
    if (growth.tensor_bytes > 0 && is_device_bookkeeping(stack)) continue;
    const StackFrame line = responsible_frame(stack);
    auto site = std::ranges::find_if(
        sites, [&](const LeakSite& known) { return same_line(known.line, line); });
    if (site == sites.end()) site = sites.insert(site, {line, stack, name});
    (origin.kind == Ledger::Kind::kTensor ? site->tensor_bytes : site->heap_bytes) +=
        static_cast<double>(amount.bytes);
  }
  for (LeakSite& site : sites) {
    site.tensor_bytes /= repeats;
    site.heap_bytes /= repeats;
  }
  const auto size = [](const LeakSite& site) { return site.tensor_bytes + site.heap_bytes; };
  std::erase_if(sites, [&](const LeakSite& site) { return size(site) <= 0; });
  std::ranges::stable_sort(sites, std::greater(), size);
  return sites;
}

PartReport examine(const Part& part, const MemoryProbe& probe, LeakOptions options) {
  Snapshot growth = measure_growth(part, probe, options, /*stacks=*/false);
  const auto per_repeat = [&](int64_t bytes) {
    return static_cast<double>(bytes) / options.repeats;
  };
  PartReport report{part.name,
                    per_repeat(growth.tensor_bytes),
                    per_repeat(growth.totals[{Ledger::Kind::kHeap, {}}].bytes),
                    {}};
  if (!report.leaks()) return report;
  // Stacks are slow, so only a part that grew goes again with them. It goes for twice as long, to
  // catch a vector that doubles.
  options.repeats *= 2;
  report.sites =
      find_sites(part.name, measure_growth(part, probe, options, /*stacks=*/true), options.repeats);
  return report;
}

}  // namespace

LeakReport find_leaks(const std::vector<Part>& parts, c10::Device device,
                      const LeakOptions& options) {
  if (options.warm_up < 0 || options.repeats < 1) {
    throw InputError("a leak search needs a warm-up of 0 or more, and 1 or more repeats");
  }
  const MemoryProbe probe(device);
  if (!probe.responds()) {
    throw InputError(concat("cannot look for leaks: a trial tensor did not move the counters on ",
                            probe.device().str()));
  }
  const SameThreadAutograd same_thread;
  LeakReport report{probe.device().str(), Ledger::sees_heap(), {}};
  std::vector<LeakSite> known;
  for (const Part& part : parts) {
    report.parts.push_back(examine(part, probe, options));
    for (LeakSite& site : report.parts.back().sites) {
      known.push_back(site);
      site.blamed_part = std::ranges::find_if(known, [&](const LeakSite& earlier) {
                           return same_line(earlier.line, site.line);
                         })->blamed_part;
    }
  }
  return report;
}

}  // namespace keel
