#include <keel/memory/stacks.h>

#include <gtest/gtest.h>

namespace keel {
namespace {

TEST(Stacks, TellTheGpuAllocatorsRecordsFromATensorsOwnHandle) {
  const StackFrame allocation{"operator new", "/lib/libstdc++.so.6", 0};
  const StackFrame allocator{"", "/torch/lib/libc10_cuda.so", 0};
  const StackFrame empty{"at::_ops::empty_memory_format::call", "/torch/lib/libtorch_cpu.so", 0};
  const StackFrame user{"update", "mine.cc", 7};
  EXPECT_TRUE(is_device_bookkeeping({allocation, allocator, empty, user}));
  EXPECT_FALSE(is_device_bookkeeping({allocation, empty, user}));
  EXPECT_EQ(responsible_frame({allocation, empty, user}).line, 7);
}

}  // namespace
}  // namespace keel
