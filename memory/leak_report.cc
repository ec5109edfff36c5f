#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <span>

#include <keel/core/text.h>
#include <keel/memory/leak_finder.h>

namespace keel {
namespace {

using Json = nlohmann::ordered_json;

std::string column(const std::string& text, size_t width) {
  return std::string(width - std::min(width, text.size()), ' ') + text;
}

std::string describe(const StackFrame& frame) {
  constexpr size_t kLongestName = 100;
  return concat(frame.file, frame.line > 0 ? concat(':', frame.line) : "", "  ",
                frame.function.substr(0, kLongestName));
}

std::string describe(const LeakSite& site) {
  constexpr int kFrames = 8;
  const std::string tensors =
      site.tensor_bytes == 0 ? "" : format_fixed(site.tensor_bytes, 1) + " tensor bytes and ";
  const std::string bytes =
      concat(tensors, format_fixed(site.heap_bytes, 1), " heap bytes a repeat");
  std::string text = concat('\n', site.blamed_part, " keeps ",
                            site.graph ? concat("an autograd graph, of ", bytes, ", which ends at")
                                       : bytes + ", allocated at",
                            "\n  ", describe(site.line), '\n');
  const auto blamed = std::ranges::find(site.stack, site.line);
  for (const StackFrame& caller :
       std::span(blamed, site.stack.end()) | std::views::drop(1) | std::views::take(kFrames)) {
    text += concat("    from ", describe(caller), '\n');
  }
  if (site.graph) {
    text +=
        "The result of that line outlives its step, and holds the graph of all that it was "
        "computed\n"
        "from. Keep loss.detach() or loss.item<double>() instead of the loss itself. If the line "
        "is a\n"
        "backward with create_graph, use HessianVectorProduct.\n";
  }
  if (site.line.line == 0) text += "For files and lines, compile with -g1 or more.\n";
  return text;
}

Json to_json(const StackFrame& frame) {
  return {{"function", frame.function}, {"file", frame.file}, {"line", frame.line}};
}

Json to_json(const LeakSite& site) {
  Json entry = to_json(site.line);
  entry["blamed_part"] = site.blamed_part;
  entry["tensor_bytes"] = site.tensor_bytes;
  entry["heap_bytes"] = site.heap_bytes;
  entry["graph"] = site.graph;
  for (const StackFrame& frame : site.stack) entry["stack"].push_back(to_json(frame));
  return entry;
}

}  // namespace

bool LeakReport::leaks() const { return std::ranges::any_of(parts, &PartReport::leaks); }

std::string LeakReport::text() const {
  std::string table = concat("Growth per repeat on ", device, ", in bytes\n", column("part", 16),
                             column("tensors", 12), column("heap", 12), '\n');
  std::string details;
  for (const PartReport& part : parts) {
    table += concat(column(part.name, 16), column(format_fixed(part.tensor_bytes, 1), 12),
                    column(heap_tracked ? format_fixed(part.heap_bytes, 1) : "-", 12),
                    part.leaks() ? "  leaks\n" : "\n");
    if (part.leaks() && part.sites.empty()) {
      details += concat('\n', part.name,
                        " grew at first, and no line was seen to later. If it is a buffer that "
                        "fills, lengthen the warm-up.\n");
    }
    for (const LeakSite& site : part.sites) {
      if (site.blamed_part == part.name) details += describe(site);
    }
  }
  if (!heap_tracked) details += "The heap was not tracked; link keel::heap_tracking to track it.\n";
  return table + details + (leaks() ? "" : heap_tracked ? "No leaks.\n" : "No leaks of tensors.\n");
}

std::string LeakReport::json() const {
  Json report = {{"leak", leaks()}, {"device", device}, {"heap_tracked", heap_tracked}};
  for (const PartReport& part : parts) {
    Json sites = Json::array();
    for (const LeakSite& site : part.sites) sites.push_back(to_json(site));
    report["parts"].push_back({{"name", part.name},
                               {"leak", part.leaks()},
                               {"tensor_bytes", part.tensor_bytes},
                               {"heap_bytes", heap_tracked ? Json(part.heap_bytes) : Json()},
                               {"sites", sites}});
  }
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace keel
