#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace keel {

/// A named array of a checkpoint: a safetensors type ("F32", "I64", ...), a shape and the bytes.
struct Array {
  std::string type;
  std::vector<int64_t> shape;
  std::string bytes;

  bool operator==(const Array&) const = default;
};
using Arrays = std::map<std::string, Array>;

/// Saves or loads a part through one function, in which the part names everything it remembers:
///
///     void visit(const State& state) override { state.add("angle", angle_); }
///
/// A part must name the same arrays, with the same shapes, for its whole life.
class State {
 public:
  using Visit = std::function<void(const State&)>;

  static Arrays save(const Visit& visit);
  /// Visits twice: to check every name and shape, and then to copy. So if this throws InputError,
  /// nothing has changed. Arrays that `visit` does not name are ignored.
  static void load(const Arrays& arrays, const Visit& visit);

  /// A view in which every name starts with "name/".
  [[nodiscard]] State scope(std::string_view name) const;
  /// Whether `add` overwrites its argument. For parts that visit a copy and must write it back.
  [[nodiscard]] bool loading() const { return mode_ == Mode::kLoad; }
  /// Whether a checkpoint is being written. A part that knows itself ruined should then throw.
  [[nodiscard]] bool saving() const { return mode_ == Mode::kSave; }

  /// A number, or a contiguous range of numbers.
  template <typename Value>
  void add(std::string_view name, Value& value) const {
    if constexpr (std::is_arithmetic_v<Value>) {
      add(name, std::span(&value, 1), {});
    } else {
      add(name, std::span(std::ranges::data(value), std::ranges::size(value)), {std::ssize(value)});
    }
  }

  template <typename Number>
  void add(std::string_view name, std::span<Number> values,
           const std::vector<int64_t>& shape) const {
    static_assert(std::is_arithmetic_v<Number> && !std::is_const_v<Number>);
    const char* const kind = std::is_floating_point_v<Number> ? "F"
                             : std::is_signed_v<Number>       ? "I"
                                                              : "U";
    add_bytes(name, kind + std::to_string(8 * sizeof(Number)), shape,
              std::as_writable_bytes(values));
  }

  void add_bytes(std::string_view name, const std::string& type, const std::vector<int64_t>& shape,
                 std::span<std::byte> bytes) const;

 private:
  enum class Mode : uint8_t { kSave, kCheck, kLoad };
  State(Mode mode, const Arrays* source, Arrays* target)
      : mode_(mode), source_(source), target_(target) {}

  Mode mode_;
  const Arrays* source_;
  Arrays* target_;
  std::string prefix_;
};

}  // namespace keel
