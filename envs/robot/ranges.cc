#include <keel/envs/robot/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include <keel/core/text.h>
#include <keel/envs/robot/formula.h>

namespace keel {
namespace {

bool has_formula(const Setting& setting) {
  return (setting.kind == Setting::Kind::kText && !parse_number(setting.text)) ||
         std::ranges::any_of(setting.children, has_formula);
}

}  // namespace

Ranges::Ranges(OptionReader& reader, const std::vector<std::string>& others) {
  if (reader.given("uniform") == nullptr) {
    for (const std::string& key : reader.keys()) {
      if (std::ranges::count(others, key) == 0)
        reader.refuse(key, "there is no such key; give the range to draw from as `uniform`");
    }
  }
  if (reader.given("uniform") != nullptr && has_formula(*reader.given("uniform"))) {
    compile(reader);
  } else {
    reader.add("uniform", widest_, "The range of the draws");
  }
}

void Ranges::compile(OptionReader& reader) {
  Setting given;
  reader.add("uniform", given, "The range of the draws");
  Program& program = program_.emplace();
  progress_ = program.allocate(1);
  const Names names = {{"progress", progress_}, {"pi", program.constant(std::numbers::pi)}};
  const bool is_nested =
      std::ranges::count(given.children, Setting::Kind::kList, &Setting::kind) > 0;
  for (const Setting& range : is_nested ? given.children : std::vector{given}) {
    for (const Setting& end : range.children.empty() ? std::vector{range, range} : range.children) {
      try {
        ends_.push_back(compile_formula(end.text, names, program));
      } catch (const FormulaError& error) {
        reader.refuse("uniform", concat("an end is a number, or a formula of progress. In ",
                                        end.describe(), ", ", error.what()));
      }
      if (ends_.back().size != 1 || (!range.children.empty() && range.children.size() != 2))
        reader.refuse("uniform", "each range must be [low, high]; quote a formula with a comma");
    }
  }
  widest_ = at(0);
  constexpr int kChecks = 1000;
  for (int check = 0; check <= kChecks; ++check) {
    const double progress = static_cast<double>(check) / kChecks;
    auto widest = widest_.begin();
    for (const auto [low, high] : at(progress)) {
      if (!std::isfinite(high - low) || low > high) {
        reader.refuse("uniform", concat("at a progress of ", progress, " it has [", low, ", ", high,
                                        "]; both must be finite, with low at most high"));
      }
      *widest = {std::min(widest->low, low), std::max(widest->high, high)};
      ++widest;
    }
  }
}

std::vector<Interval> Ranges::at(double progress) const {
  if (!program_) return widest_;
  Program::Memory memory = program_->initial_memory();
  memory[progress_.offset] = progress;
  program_->run(memory);
  std::vector<Interval> ranges;
  for (size_t i = 0; i < ends_.size(); i += 2)
    ranges.push_back({memory[ends_[i].offset], memory[ends_[i + 1].offset]});
  return ranges;
}

}  // namespace keel
