#include <keel/memory/heap.h>

#include <ATen/ops/zeros.h>
#include <malloc.h>

#include <cstdlib>
#include <latch>
#include <new>
#include <vector>

#include <keel/tensors/device.h>

namespace keel {

int64_t heap_bytes() {
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33
  const struct mallinfo2 totals = mallinfo2();
  return static_cast<int64_t>(totals.uordblks + totals.hblkhd);
#else
  return 0;  // Before mallinfo2, the totals wrapped round at 2 GB.
#endif
}

bool heap_responds() {
  // Too large for a thread's cache, and too small to move malloc's threshold for using mmap.
  constexpr int64_t kBytes = 120000;
  const int64_t before = heap_bytes();
  void* volatile from_malloc = std::malloc(kBytes);
  void* volatile from_new = operator new(kBytes);
  const int64_t growth = heap_bytes() - before;
  operator delete(from_new);
  std::free(from_malloc);
  return growth > kBytes * 3 / 2;
}

void fill_thread_caches(ThreadPool& pool) {
  std::latch one_task_each(pool.threads());
  pool.for_each(pool.threads(), [&](int64_t) {
    one_task_each.arrive_and_wait();
    use_one_tensor_thread();
    const at::Tensor rows = at::zeros({1024, 512});
    static_cast<void>(rows.mm(rows.t().mm(rows)));
    // glibc keeps up to 7 freed blocks of each of these sizes.
    std::vector<std::vector<char>> blocks;
    blocks.reserve(size_t{7} * 64);
    for (size_t size = 24; size <= 1032; size += 16)
      blocks.insert(blocks.end(), 7, std::vector<char>(size));
  });
}

}  // namespace keel
