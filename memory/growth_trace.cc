#include <keel/memory/growth_trace.h>

#include <algorithm>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/memory/stacks.h>

namespace keel {
namespace {

MemoryProbe responsive_probe(c10::Device device) {
  const MemoryProbe probe(device);
  if (probe.responds()) return probe;
  throw InputError(concat("cannot look for leaks: a trial tensor did not move the counters on ",
                          probe.device().str()));
}

double total_bytes(const LeakSite& site) { return site.tensor_bytes + site.heap_bytes; }

// A node holds only older nodes, so the newest is the one that the program itself has kept. The
// lines that made the others are not at fault, and their bytes go to its line.
void merge_graph(std::vector<LeakSite>& sites, const Ledger::Origin& newest_node) {
  LeakSite graph{users_frame(newest_node.stack), resolve_stack(newest_node.stack),
                 sites.front().blamed_part};
  graph.graph = true;
  for (const LeakSite& site : sites) {
    if (!site.graph) continue;
    graph.tensor_bytes += site.tensor_bytes;
    graph.heap_bytes += site.heap_bytes;
  }
  std::erase_if(sites, [](const LeakSite& site) { return site.graph; });
  sites.insert(sites.begin(), graph);
}

}  // namespace

GrowthTrace::GrowthTrace(c10::Device device, bool stacks)
    : probe_(responsive_probe(device)), ledger_(stacks) {}

GrowthTrace::Snapshot GrowthTrace::snapshot() const {
  const int64_t host = probe_.device().is_cpu() ? 0 : MemoryProbe(c10::kCPU).read().requested_bytes;
  return {host + probe_.read().requested_bytes, Ledger::totals()};
}

void GrowthTrace::begin() {
  const Ledger::Pause own_bookkeeping;
  first_ = snapshot();
}

void GrowthTrace::measure() {
  const Ledger::Pause own_bookkeeping;
  growth_ = snapshot();
  growth_.tensor_bytes -= first_.tensor_bytes;
  for (const auto& [origin, amount] : first_.totals) growth_.totals[origin].bytes -= amount.bytes;
  std::erase_if(growth_.totals, [](const auto& entry) { return entry.second.bytes == 0; });
}

int64_t GrowthTrace::heap_bytes() const {
  int64_t bytes = 0;
  for (const auto& [origin, amount] : growth_.totals) {
    if (origin.kind == Ledger::Kind::kHeap) bytes += amount.bytes;
  }
  return bytes;
}

std::vector<LeakSite> GrowthTrace::sites(const std::string& part, double repeats,
                                         bool only_tensors) const {
  const Ledger::Pause own_bookkeeping;
  std::vector<LeakSite> sites;
  std::map<uint64_t, const Ledger::Origin*> nodes_by_age;
  for (const auto& [origin, amount] : growth_.totals) {
    const std::vector<StackFrame> stack = resolve_stack(origin.stack);
    const bool is_tensor = origin.kind == Ledger::Kind::kTensor;
    if (only_tensors && !is_tensor && !is_inside_operator(stack)) continue;
    // A leaked GPU tensor splits the free blocks, and whichever line allocates next gets the record
    // of the new piece.
    if (growth_.tensor_bytes > 0 && is_device_bookkeeping(stack)) continue;
    const StackFrame line = responsible_frame(stack);
    auto site = std::ranges::find(sites, line, &LeakSite::line);
    if (site == sites.end()) site = sites.insert(site, {line, stack, part});
    (is_tensor ? site->tensor_bytes : site->heap_bytes) += static_cast<double>(amount.bytes);
    if (!is_tensor && amount.bytes > 0 && is_autograd_node(amount.first_word)) {
      site->graph = true;
      nodes_by_age[amount.newest] = &origin;
    }
  }
  std::erase_if(sites, [](const LeakSite& site) { return total_bytes(site) <= 0; });
  std::ranges::stable_sort(sites, std::greater(), total_bytes);
  if (std::ranges::any_of(sites, &LeakSite::graph))
    merge_graph(sites, *nodes_by_age.rbegin()->second);
  for (LeakSite& site : sites) {
    site.tensor_bytes /= repeats;
    site.heap_bytes /= repeats;
  }
  return sites;
}

}  // namespace keel
