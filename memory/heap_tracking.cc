// Reports the native heap to the leak finder. This file is not part of the library: it is
// keel::heap_tracking, which a program links only if it wants its malloc wrapped. `new`, Eigen and
// MuJoCo all end in these functions.
#include <dlfcn.h>

#include <keel/memory/ledger.h>

using keel::Ledger;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer owns malloc, and calls these.
extern "C" void __sanitizer_malloc_hook(void* address, size_t size) {
  Ledger::allocated(address, size, Ledger::Kind::kHeap);
}
extern "C" void __sanitizer_free_hook(void* address) { Ledger::freed(address); }

#else

namespace {

// The function that the program would have called, which may be a preloaded allocator's. It is
// null while dlsym itself allocates, as glibc's did before 2.34; dlsym copes with that failure.
template <auto kWrapper>
auto wrapped(const char* name) {
  static constinit void* function = nullptr;
  static constinit thread_local bool looking = false;
  void* found = __atomic_load_n(&function, __ATOMIC_RELAXED);
  if (found == nullptr && !looking) {
    looking = true;
    found = dlsym(RTLD_NEXT, name);
    __atomic_store_n(&function, found, __ATOMIC_RELAXED);
    looking = false;
  }
  return reinterpret_cast<decltype(kWrapper)>(found);
}

void* noted(void* address, size_t size) {
  Ledger::allocated(address, size, Ledger::Kind::kHeap);
  return address;
}

}  // namespace

extern "C" {

void* malloc(size_t size) noexcept { return noted(wrapped<malloc>("malloc")(size), size); }

void* calloc(size_t count, size_t size) noexcept {
  const auto real = wrapped<calloc>("calloc");
  return real != nullptr ? noted(real(count, size), count * size) : nullptr;
}

void* realloc(void* old, size_t size) noexcept {
  Ledger::freed(old);
  return noted(wrapped<realloc>("realloc")(old, size), size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return noted(wrapped<aligned_alloc>("aligned_alloc")(alignment, size), size);
}

void* memalign(size_t alignment, size_t size) noexcept {
  return noted(wrapped<memalign>("memalign")(alignment, size), size);
}

int posix_memalign(void** address, size_t alignment, size_t size) noexcept {
  const int status = wrapped<posix_memalign>("posix_memalign")(address, alignment, size);
  if (status == 0) noted(*address, size);
  return status;
}

void free(void* address) noexcept {
  if (address == nullptr) return;
  Ledger::freed(address);
  wrapped<free>("free")(address);
}
}

#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
