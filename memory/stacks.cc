#include <keel/memory/stacks.h>

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include <keel/core/platform/plugin.h>

#ifdef KEEL_HAVE_CPPTRACE
#include <cpptrace/basic.hpp>
#else
#include <c10/util/Type.h>
#endif

namespace keel {
namespace {

bool is_operator(const StackFrame& frame) { return frame.function.starts_with("at::_ops::"); }

}  // namespace

std::vector<StackFrame> resolve_stack(std::span<void* const> addresses) {
  addresses = addresses.first(std::ranges::find(addresses, nullptr) - addresses.begin());
  std::vector<StackFrame> frames;
#ifdef KEEL_HAVE_CPPTRACE
  cpptrace::raw_trace trace;
  for (void* const address : addresses) {
    // A return address belongs to the instruction after the call, which may be on the next line.
    trace.frames.push_back(reinterpret_cast<cpptrace::frame_ptr>(address) - 1);
  }
  for (const cpptrace::stacktrace_frame& frame : trace.resolve()) {
    frames.push_back({frame.symbol, frame.filename, static_cast<int>(frame.line.value_or(0))});
  }
#else
  for (void* const address : addresses) {
    Dl_info info{};
    if (dladdr(address, &info) == 0) continue;
    frames.push_back(
        {info.dli_sname != nullptr ? c10::demangle(info.dli_sname) : "", info.dli_fname});
  }
#endif
  return frames;
}

StackFrame responsible_frame(const std::vector<StackFrame>& stack) {
  constexpr std::array kLibraryFiles = {"/include/c++/",   "/ATen/",
                                        "/c10/",           "/torch/csrc/",
                                        "/Eigen/",         "libstdc++",
                                        "libtorch",        "libc10",
                                        "libmujoco",       "libc.so",
                                        "sanitizer",       "memory/ledger.cc",
                                        "memory/probe.cc", "memory/heap_tracking.cc"};
  // Without debug information, Keel's own hooks are known only by their names.
  constexpr std::array kHooks = {"keel::Ledger::", "malloc",        "calloc",
                                 "realloc",        "aligned_alloc", "posix_memalign"};
  const auto is_own = [&](const StackFrame& frame) {
    return std::ranges::none_of(kHooks,
                                [&](const char* name) {
                                  return frame.line == 0 && frame.function.starts_with(name);
                                }) &&
           std::ranges::none_of(kLibraryFiles, [&](const char* piece) {
             return frame.file.find(piece) != std::string::npos;
           });
  };
  // Whatever allocates inside an operator, its caller is responsible.
  const auto outside = std::find_if(stack.rbegin(), stack.rend(), is_operator).base();
  const auto frame = std::find_if(outside, stack.end(), is_own);
  return frame != stack.end() ? *frame : StackFrame{"unknown", "", 0};
}

StackFrame users_frame(std::span<void* const> addresses) {
  static const char kAnchor = 0;
  const auto is_keels = [keel = library_holding(&kAnchor)](void* address) {
    return library_holding(address) == keel;
  };
  const auto outermost = std::find_if(addresses.rbegin(), addresses.rend(), is_keels).base();
  for (void* const& address : std::span(addresses.begin(), outermost)) {
    if (is_keels(address)) continue;
    if (StackFrame frame = responsible_frame(resolve_stack({&address, 1})); !frame.file.empty()) {
      return frame;
    }
  }
  return responsible_frame(resolve_stack(addresses));
}

bool is_inside_operator(const std::vector<StackFrame>& stack) {
  return std::ranges::any_of(stack, is_operator);
}

// The word points into a virtual table, and LibTorch exports those of its derivatives by name.
bool is_autograd_node(const void* first_word) {
  Dl_info symbol{};
  return dladdr(first_word, &symbol) != 0 && symbol.dli_sname != nullptr &&
         std::string_view(symbol.dli_sname).starts_with("_ZTVN5torch8autograd9generated");
}

bool is_device_bookkeeping(const std::vector<StackFrame>& stack) {
  return std::ranges::any_of(stack, [](const StackFrame& frame) {
    return frame.file.find("libc10_cuda") != std::string::npos ||
           frame.file.ends_with("CUDACachingAllocator.cpp");
  });
}

}  // namespace keel
