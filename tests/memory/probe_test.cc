#include <keel/memory/probe.h>

#include <c10/core/CPUAllocator.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

TEST(MemoryProbe, MemoryFromBeforeItIsFreedSafely) {
  // Raw memory from LibTorch's own allocator, as a oneDNN tensor made before any probe holds.
  std::vector<void*> earlier(300);
  for (void*& block : earlier) block = c10::GetDefaultCPUAllocator()->raw_allocate(1000);
  Tensor tensor = at::ones({64, 64}).to_mkldnn();
  const MemoryProbe probe(c10::kCPU);
  tensor.reset();
  const MemoryReading before = probe.read();
  std::vector<void*> later(300);
  for (void*& block : later) block = c10::GetCPUAllocator()->raw_allocate(1000);
  for (void* block : earlier) c10::GetCPUAllocator()->raw_deallocate(block);
  EXPECT_EQ(probe.read().requested_bytes, before.requested_bytes + 300000);
  for (void* block : later) c10::GetCPUAllocator()->raw_deallocate(block);
  EXPECT_EQ(probe.read(), before);
}

}  // namespace
}  // namespace keel
