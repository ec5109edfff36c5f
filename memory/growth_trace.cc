#include <keel/memory/growth_trace.h>

#include <algorithm>
#include <cmath>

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

// A full queue frees an old block for each new one, and the old may be from before stacks were
// taken. So what was freed without a stack comes off the lines that kept blocks of its size.
void credit_freed_blocks(std::map<Ledger::Origin, Ledger::Amount>& growth) {
  std::map<size_t, std::pair<double, double>> freed_and_kept;
  for (const auto& [origin, amount] : growth) {
    auto& [freed, kept] = freed_and_kept[origin.block_size];
    (origin.stack.front() == nullptr ? freed : kept) += static_cast<double>(amount.bytes);
  }
  std::erase_if(growth, [](const auto& entry) { return entry.first.stack.front() == nullptr; });
  for (auto& [origin, amount] : growth) {
    const auto [freed, kept] = freed_and_kept[origin.block_size];
    if (kept > 0)
      amount.bytes =
          std::llround(static_cast<double>(amount.bytes) * std::max(0.0, 1 + freed / kept));
  }
}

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

GrowthTrace::GrowthTrace(c10::Device device) : probe_(responsive_probe(device)) {}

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
  std::map<uint64_t, std::pair<StackFrame, const Ledger::Origin*>, std::greater<>>
      nodes;  // Newest first.
  auto growth = growth_.totals;
  credit_freed_blocks(growth);
  for (const auto& [origin, amount] : growth) {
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
      nodes[amount.newest] = {line, &origin};
    }
  }
  std::erase_if(sites, [](const LeakSite& site) { return total_bytes(site) <= 0; });
  std::ranges::stable_sort(sites, std::greater(), total_bytes);
  // A line whose nodes only replace each other is no longer among the sites.
  std::erase_if(nodes, [&](const auto& node) {
    return std::ranges::count(sites, node.second.first, &LeakSite::line) == 0;
  });
  if (!nodes.empty()) merge_graph(sites, *nodes.begin()->second.second);
  for (LeakSite& site : sites) {
    site.tensor_bytes /= repeats;
    site.heap_bytes /= repeats;
  }
  return sites;
}

}  // namespace keel
