#pragma once

#include <nmmintrin.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace keel {

/// The CRC-32C of `bytes`, or of `before`'s bytes and then these. Every CPU with AVX has it as an
/// instruction.
[[gnu::target("sse4.2")]] inline uint32_t crc32c(std::string_view bytes, uint32_t before = 0) {
  uint64_t crc = ~before;
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    crc = _mm_crc32_u64(crc, word);
  }
  for (const char byte : bytes) crc = _mm_crc32_u8(crc, byte);
  return ~static_cast<uint32_t>(crc);
}

}  // namespace keel
