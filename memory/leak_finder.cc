#include <keel/memory/leak_finder.h>

#include <algorithm>

#include <keel/core/errors.h>
#include <keel/memory/growth_trace.h>
#include <keel/tensors/device.h>

namespace keel {
namespace {

PartReport examine(const Part& part, c10::Device device, const LeakOptions& options, bool stacks) {
  GrowthTrace trace(device);
  if (stacks) Ledger::take_stacks();
  for (int i = 0; i < options.warm_up; ++i) part.repeat();
  trace.begin();
  for (int i = 0; i < options.repeats; ++i) part.repeat();
  trace.measure();
  const auto repeats = static_cast<double>(options.repeats);
  return {part.name, static_cast<double>(trace.tensor_bytes()) / repeats,
          static_cast<double>(trace.heap_bytes()) / repeats,
          stacks ? trace.sites(part.name, repeats) : std::vector<LeakSite>()};
}

}  // namespace

LeakReport find_leaks(const std::vector<Part>& parts, c10::Device device,
                      const LeakOptions& options) {
  if (options.warm_up < 0 || options.repeats < 1) {
    throw InputError("a leak search needs a warm-up of 0 or more, and 1 or more repeats");
  }
  const SameThreadAutograd same_thread;
  LeakReport report{MemoryProbe(device).device().str(), Ledger::sees_heap(), {}};
  std::vector<LeakSite> known;
  for (const Part& part : parts) {
    PartReport& found = report.parts.emplace_back(examine(part, device, options, /*stacks=*/false));
    if (!found.leaks()) continue;
    // Stacks are slow, so only a part that grew goes again with them. It goes for twice as long, to
    // catch a vector that doubles.
    found.sites =
        examine(part, device, {options.warm_up, 2 * options.repeats}, /*stacks=*/true).sites;
    for (LeakSite& site : found.sites) {
      known.push_back(site);
      site.blamed_part = std::ranges::find(known, site.line, &LeakSite::line)->blamed_part;
    }
  }
  return report;
}

}  // namespace keel
