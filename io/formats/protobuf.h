#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace keel {

template <typename Number>
std::string_view bytes_of(const Number* values, size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(Number)};
}

/// Writes a protocol buffer message. Linking libprotobuf would clash with the copy inside LibTorch,
/// and Keel writes only a few fixed messages.
class Message {
 public:
  Message& integer(int field, int64_t value) { return key(field, 0).varint(value); }
  Message& float64(int field, double value) { return key(field, 1).raw(bytes_of(&value)); }
  Message& float32(int field, float value) { return key(field, 5).raw(bytes_of(&value)); }
  Message& text(int field, std::string_view value) {
    return key(field, 2).varint(value.size()).raw(value);
  }
  Message& message(int field, const Message& value) { return text(field, value.bytes_); }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  Message& key(int field, int wire_type) { return varint(field << 3 | wire_type); }

  Message& varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }

  Message& raw(std::string_view value) {
    bytes_ += value;
    return *this;
  }

  std::string bytes_;
};

}  // namespace keel
