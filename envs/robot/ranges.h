#pragma once

#include <optional>

#include <keel/core/options.h>
#include <keel/envs/robot/program.h>

namespace keel {

/// The `uniform` of a command or an event. Its ends may be formulas of `progress`.
class Ranges {
 public:
  explicit Ranges(std::vector<Interval> fixed = {}) : widest_(std::move(fixed)) {}
  /// `others` are the keys that the entry may have beside it.
  Ranges(OptionReader& reader, const std::vector<std::string>& others);

  [[nodiscard]] size_t size() const { return widest_.size(); }
  [[nodiscard]] std::vector<Interval> at(double progress) const;
  /// Over all of training.
  [[nodiscard]] const std::vector<Interval>& widest() const { return widest_; }

 private:
  void compile(OptionReader& reader);

  std::vector<Interval> widest_;
  std::optional<Program> program_;
  Slot progress_;
  std::vector<Slot> ends_;
};

}  // namespace keel
