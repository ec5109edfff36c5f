#include <keel/memory/heap.h>

#include <malloc.h>

#include <cstdlib>
#include <new>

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

}  // namespace keel
