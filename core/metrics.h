#pragma once

#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace keel {

/// An undefined metric, such as the mean return of no episodes. Test for it with `std::isnan`.
inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

/// Named scalars to log, in insertion order. As plain doubles, they keep no autograd graph alive.
class Metrics {
 public:
  using Entry = std::pair<std::string, double>;

  Metrics() = default;
  Metrics(std::initializer_list<Entry> entries) : entries_(entries) {}

  void set(std::string_view name, double value) {
    for (Entry& entry : entries_) {
      if (entry.first == name) {
        entry.second = value;
        return;
      }
    }
    entries_.emplace_back(name, value);
  }

  /// Copies in the entries of `other`, overwriting those with the same name.
  Metrics& merge(const Metrics& other) {
    for (const auto& [name, value] : other) set(name, value);
    return *this;
  }

  /// `kMissing` if there is no such name.
  double operator[](std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.first == name) return entry.second;
    }
    return kMissing;
  }

  [[nodiscard]] std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  [[nodiscard]] std::vector<Entry>::const_iterator end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace keel
