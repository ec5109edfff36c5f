#pragma once

#include <functional>
#include <string>
#include <vector>

#include <keel/memory/probe.h>

namespace keel {

struct LeakOptions {
  /// Repeats that are not measured. A buffer that stops filling within them is not a leak.
  int warm_up = 3;
  int repeats = 10;
};

/// Something to repeat. It should run on the calling thread, since only that one's stacks are kept.
struct Part {
  std::string name;
  std::function<void()> repeat;
};

struct StackFrame {
  std::string function;
  std::string file;  ///< Without debug information (-g1 is enough), the binary's name.
  int line = 0;

  bool operator==(const StackFrame&) const = default;
};

/// Allocations from one line that outlived the repeats.
struct LeakSite {
  /// The innermost frame outside the standard library, LibTorch, Eigen and the allocators.
  StackFrame line;
  std::vector<StackFrame> stack;
  /// The first part in which this line leaked. Later parts may only contain that one.
  std::string blamed_part;
  /// Per repeat. Tensors on an accelerator show here as heap, by their host-side handles.
  double tensor_bytes = 0;
  double heap_bytes = 0;
  /// Whether this is a kept autograd graph. `line` then made its newest node, and is in the user's
  /// own code if Keel called any on the way. The bytes are those of the whole graph.
  bool graph = false;
};

struct PartReport {
  std::string name;
  /// Per repeat.
  double tensor_bytes = 0;
  double heap_bytes = 0;
  std::vector<LeakSite> sites;

  [[nodiscard]] bool leaks() const { return tensor_bytes > 0 || heap_bytes > 0; }
};

struct LeakReport {
  std::string device;
  /// False unless the program links keel::heap_tracking, which wraps `malloc`.
  bool heap_tracked = false;
  std::vector<PartReport> parts;

  [[nodiscard]] bool leaks() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;
};

/// Repeats each part alone, and reports what grows. List parts before those that contain them.
/// Tensor bytes are those requested on `device`, plus those on the CPU.
LeakReport find_leaks(const std::vector<Part>& parts, c10::Device device = c10::kCPU,
                      const LeakOptions& options = {});

}  // namespace keel
