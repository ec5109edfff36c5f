#include <keel/core/options.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

using Kind = Setting::Kind;

std::string rule_for(const std::string& noun, const Range& range) {
  const bool has_high = std::isfinite(range.high);
  if (!std::isfinite(range.low)) return has_high ? concat(noun, " up to ", range.high) : noun;
  if (range.excludes_low) {
    return concat(noun, " greater than ", range.low,
                  has_high ? concat(" and at most ", range.high) : "");
  }
  return has_high ? concat(noun, " from ", range.low, " to ", range.high)
                  : concat(noun, " of at least ", range.low);
}

// A type's own limit is left out of a rule until a value passes it.
Range within(Range range, const Setting* given, double limit) {
  if (given == nullptr) return range;
  for (const Setting& item : given->children) range = within(range, &item, limit);
  const double value = parse_number(given->text).value_or(0);
  if (std::isfinite(value) && value > limit) range.high = std::min(range.high, limit);
  if (std::isfinite(value) && value < -limit) range.low = std::max(range.low, -limit);
  return range;
}

// Returns a parser of one number within `range`.
template <typename Number>
auto number_in(Range range) {
  return [range](const Setting& setting) -> std::optional<Number> {
    const auto value = [&] {
      if constexpr (std::is_integral_v<Number>) return parse_integer(setting.text);
      if constexpr (!std::is_integral_v<Number>) return parse_number(setting.text);
    }();
    if (!value || *value < std::numeric_limits<Number>::lowest() ||
        *value > std::numeric_limits<Number>::max()) {
      return std::nullopt;
    }
    const auto real = static_cast<double>(*value);
    if (real < range.low || real > range.high || (range.excludes_low && real == range.low)) {
      return std::nullopt;
    }
    return static_cast<Number>(*value);
  };
}

std::optional<std::string> any_text(const Setting& setting) {
  return setting.kind == Kind::kText ? std::optional(setting.text) : std::nullopt;
}

// Turns a parser of one value into a parser of a list. A lone value is a list of one.
template <typename Value, typename Parse>
auto list_of(Parse parse) {
  return [parse](const Setting& setting) -> std::optional<std::vector<Value>> {
    std::vector<Value> values;
    for (const Setting& item :
         setting.kind == Kind::kList ? setting.children : std::vector{setting}) {
      const auto value = parse(item);
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    return values;
  };
}

Setting to_setting(const Setting& value) { return value; }
Setting to_setting(bool value) { return Setting::of(value ? "true" : "false"); }
Setting to_setting(int value) { return Setting::of(concat(value)); }
Setting to_setting(int64_t value) { return Setting::of(concat(value)); }
Setting to_setting(const std::string& value) { return Setting::of(value); }
Setting to_setting(const std::filesystem::path& value) { return Setting::of(value.string()); }
Setting to_setting(double value) {
  if (std::isinf(value)) return Setting::of(value > 0 ? ".inf" : "-.inf");
  std::string text = format_number(value);
  // YAML 1.1 readers take an exponent without a point for text.
  if (text.find('.') == std::string::npos && text.find('e') != std::string::npos) {
    text.insert(text.find('e'), ".0");
  }
  return Setting::of(text);
}
Setting to_setting(const std::optional<double>& value) {
  return value ? to_setting(*value) : Setting{.kind = Kind::kEmpty};
}
Setting to_setting(const Interval& value) {
  return {.kind = Kind::kList, .children = {to_setting(value.low), to_setting(value.high)}};
}
template <typename Value>
Setting to_setting(const std::vector<Value>& values) {
  Setting list{.kind = Kind::kList};
  for (const Value& value : values) list.children.push_back(to_setting(value));
  return list;
}

std::optional<Interval> closed_interval(const Setting& setting) {
  const auto ends = list_of<double>(number_in<double>({}))(setting);
  if (!ends || ends->empty() || ends->size() > 2 || ends->front() > ends->back() ||
      !std::isfinite(ends->back() - ends->front()))
    return std::nullopt;
  return Interval{ends->front(), ends->back()};
}

// A key that exists in a section below is more likely meant than one that is spelt alike.
std::string suggest_key(const std::string& key, const Setting& known,
                        std::vector<std::string> names) {
  std::vector<std::string> nested;
  for (const Setting& option : known.children) {
    names.push_back(option.key);
    if (option.find(key) != nullptr) nested.push_back(concat(option.key, '.', key));
  }
  return nested.empty() ? suggest(key, names) : concat("did you mean ", join(nested, " or "), '?');
}

// An option of the same kind and nearly the same name that the user did not give, or nothing.
std::string misspelt_section(const Setting& setting, const Setting& given, const Setting& known) {
  for (const Setting& option : known.children) {
    const Setting* const own = given.find(option.key);
    if (option.kind == setting.kind &&
        (own == nullptr || own->origin == Setting::Origin::kPreset) &&
        suggest(setting.key, {option.key}).starts_with("did you mean")) {
      return option.key;
    }
  }
  return "";
}

}  // namespace

Setting OptionReader::read(const Setting& settings, const Declare& declare,
                           std::vector<OptionHelp>* help, std::vector<std::string>* warnings) {
  return OptionReader(settings, "", help, warnings).run(declare);
}

Setting OptionReader::run(const Declare& declare) {
  declare(*this);
  for (const Setting& setting : settings_.children) {
    if (std::ranges::count(resolved_.children, setting.key, &Setting::key) > 0) continue;
    if (setting.origin == Setting::Origin::kPreset) continue;
    if (setting.reused && prefix_.empty()) {
      if (const std::string meant = misspelt_section(setting, settings_, resolved_);
          !meant.empty()) {
        warn(setting.key, concat("it is used only for its anchor; did you mean ", meant, '?'));
      }
      continue;
    }
    const std::string hint = parse_number(setting.key)
                                 ? "a comma separates entries, so write decimals with a point"
                                 : suggest_key(setting.key, resolved_, absent_);
    throw InputError(concat(setting.where(), "unknown key ", prefix_, setting.key, "; ", hint));
  }
  return std::move(resolved_);
}

void OptionReader::record(Name name, Setting value) {
  value.role = std::exchange(next_role_, std::nullopt);
  resolved_.set(name, std::move(value));
}

bool OptionReader::revise(Name name, int64_t value) {
  if (given(name) != nullptr && given(name)->origin != Setting::Origin::kPreset) return false;
  as(resolved_.find(name)->role.value_or(Role::kTraining)).record(name, to_setting(value));
  return true;
}

std::string OptionReader::sentence(Name name, std::string_view reason) const {
  const Setting* const setting = given(name);
  const Setting* const shown = setting != nullptr ? setting : resolved_.find(name);
  const std::string value = shown != nullptr ? shown->describe().substr(0, 200) : "missing";
  return concat((setting != nullptr ? *setting : settings_).where(), prefix_, name, " is ", value,
                "; ", reason);
}

void OptionReader::refuse(Name name, std::string_view reason) const {
  throw InputError(sentence(name, reason));
}

void OptionReader::refuse(Name name, size_t part, std::string_view reason) const {
  const Setting* const setting = given(name);
  if (setting == nullptr) refuse(name, reason);
  const bool is_list = part < setting->children.size();
  const Setting& text = is_list ? setting->children[part] : *setting;
  const size_t offset = is_list ? 0 : part;
  if (text.file.empty() || text.column == 0) {
    refuse(name, concat(offset > 0 ? concat("at character ", offset + 1, ", ") : "", reason));
  }
  throw InputError(concat(text.file, ':', text.line, ':', text.column + offset, ": ",
                          sentence(name, reason).substr(setting->where().size())));
}

std::vector<std::string> OptionReader::keys() const {
  std::vector<std::string> names(settings_.children.size());
  std::ranges::transform(settings_.children, names.begin(), &Setting::key);
  return names;
}

bool OptionReader::has(Name name) {
  if (given(name) == nullptr) absent_.emplace_back(name);
  return given(name) != nullptr;
}

void OptionReader::warn(Name name, std::string_view reason) const {
  if (warnings_ != nullptr) warnings_->push_back(sentence(name, reason));
}

template <typename Value, typename Parse>
void OptionReader::take(Name name, Value& value, Name help, const std::string& rule,
                        const Parse& parse) {
  if (help_ != nullptr) {
    const Setting shown = to_setting(value);
    help_->push_back({concat(prefix_, name), shown.kind == Kind::kEmpty ? "null" : shown.describe(),
                      rule, std::string(help)});
  }
  if (const Setting* const setting = given(name)) {
    const std::optional<Value> parsed = parse(*setting);
    if (!parsed) refuse(name, concat("it must be ", rule));
    value = *parsed;
  }
  record(name, to_setting(value));
}

void OptionReader::add(Name name, bool& value, Name help) {
  take(name, value, help, "true or false",
       [](const Setting& setting) { return parse_bool(setting.text); });
}

void OptionReader::add(Name name, int& value, Name help, Range range) {
  range = within(range, given(name), std::numeric_limits<int>::max());
  take(name, value, help, rule_for("a whole number", range), number_in<int>(range));
}

void OptionReader::add(Name name, int64_t& value, Name help, Range range) {
  const Setting* const setting = given(name);
  if (setting != nullptr && !parse_integer(setting->text)) range = within(range, setting, 9e15);
  take(name, value, help, rule_for("a whole number", range), number_in<int64_t>(range));
}

void OptionReader::add(Name name, double& value, Name help, Range range) {
  take(name, value, help, rule_for("a number", range), number_in<double>(range));
}

void OptionReader::add(Name name, std::optional<double>& value, Name help, Range range) {
  take(name, value, help, rule_for("null or a number", range), [&](const Setting& setting) {
    std::optional<std::optional<double>> parsed;
    const auto number = number_in<double>(range)(setting);
    if (number || setting.kind == Kind::kEmpty) parsed.emplace(number);
    return parsed;
  });
}

void OptionReader::add(Name name, std::vector<int>& values, Name help, Range range) {
  range = within(range, given(name), std::numeric_limits<int>::max());
  take(name, values, help, rule_for("a list of whole numbers", range),
       list_of<int>(number_in<int>(range)));
}

void OptionReader::add(Name name, std::vector<double>& values, Name help, Range range) {
  take(name, values, help, rule_for("a list of numbers", range),
       list_of<double>(number_in<double>(range)));
}

void OptionReader::add(Name name, Interval& value, Name help) {
  take(name, value, help, "[low, high] with low below high",
       [](const Setting& setting) -> std::optional<Interval> {
         const auto ends =
             list_of<double>([](const Setting& end) { return parse_number(end.text); })(setting);
         if (!ends || ends->size() != 2 || ends->front() >= ends->back()) return std::nullopt;
         return Interval{ends->front(), ends->back()};
       });
}

void OptionReader::add(Name name, std::vector<Interval>& values, Name help) {
  take(name, values, help, "[low, high] with low at most high, or a list of such ranges",
       [](const Setting& setting) {
         const bool is_nested =
             setting.children.empty() ||
             std::ranges::count(setting.children, Kind::kList, &Setting::kind) > 0;
         return list_of<Interval>(closed_interval)(
             is_nested ? setting : Setting{.kind = Kind::kList, .children = {setting}});
       });
}

void OptionReader::add(Name name, std::string& value, Name help,
                       const std::vector<std::string>& choices) {
  if (choices.empty()) return take(name, value, help, "text", any_text);
  take(name, value, help, concat("one of ", join(choices)), [&](const Setting& setting) {
    const auto found = std::ranges::find(choices, lowercase(setting.text), lowercase);
    if (found == choices.end()) refuse(name, suggest(setting.text, choices));
    return std::optional(*found);
  });
}

void OptionReader::add(Name name, std::vector<std::string>& values, Name help) {
  take(name, values, help, "a name or a list of names", list_of<std::string>(any_text));
}

void OptionReader::add(Name name, std::filesystem::path& value, Name help) {
  take(name, value, help, "a path",
       [](const Setting& setting) -> std::optional<std::filesystem::path> {
         if (setting.text.empty()) return std::nullopt;
         std::error_code error;
         const auto path = weakly_canonical(
             absolute(std::filesystem::path(setting.file).parent_path() / setting.text), error);
         return error ? std::nullopt : std::optional(path);
       });
}

void OptionReader::add_length(Name name, int64_t& steps, Name help) {
  std::string text = steps == kWholeRun ? "100%" : steps == kHalfRun ? "50%" : concat(steps);
  as(Role::kLength)
      .take(name, text, help, "a whole number of at least 0, or a percentage of total_steps",
            [](const Setting& setting) -> std::optional<std::string> {
              if (!setting.text.ends_with('%')) {
                const auto count = number_in<int64_t>(at_least(0))(setting);
                return count ? std::optional(concat(*count)) : std::nullopt;
              }
              const std::string number =
                  setting.text.substr(0, setting.text.find_last_not_of(" %") + 1);
              const auto percent = number_in<double>(between(0, 1e4))(Setting::of(number));
              return percent ? std::optional(concat(*percent, '%')) : std::nullopt;
            });
  if (!text.ends_with('%')) {
    steps = *parse_integer(text);
    return;
  }
  const double percent = *parse_number(text.substr(0, text.size() - 1));
  steps = std::llround(std::min(1e18, total_steps() * percent / 100));
}

std::optional<int> OptionReader::add_count(Name name, Name help, int most) {
  std::string text = "auto";
  take(name, text, help, concat("auto, or a whole number from 1 to ", most),
       [&](const Setting& setting) -> std::optional<std::string> {
         if (lowercase(setting.text) == "auto") return "auto";
         const auto count = number_in<int>(between(1, most))(setting);
         return count ? std::optional(concat(*count)) : std::nullopt;
       });
  return parse_integer(text);
}

double OptionReader::total_steps() const {
  const Setting* const total = root_->resolved_.find("total_steps");
  return total != nullptr ? *parse_number(total->text) : 0;
}

void OptionReader::add(Name name, Setting& value, Name help) {
  take(name, value, help, "any YAML",
       [](const Setting& setting) { return std::optional(setting); });
}

void OptionReader::section(Name name, const Declare& declare) {
  const Setting absent{.file = settings_.file, .line = settings_.line};
  const Setting& inner = given(name) != nullptr ? *given(name) : absent;
  if (inner.kind == Kind::kText || inner.kind == Kind::kList) {
    refuse(name, concat("it must be a section of keys, as in ", name, ": {key: value}"));
  }
  record(name,
         OptionReader(inner, concat(prefix_, name, '.'), help_, warnings_, root_).run(declare));
}

void OptionReader::map(Name name, Name help,
                       const std::function<void(OptionReader&, const std::string&)>& declare) {
  if (help_ != nullptr)
    help_->push_back({concat(prefix_, name), "{}", "a map from names", std::string(help)});
  section(name, [&](OptionReader& inner) {
    inner.help_ = nullptr;
    for (const Setting& entry : inner.settings_.children) {
      if (entry.key.find('.') != std::string::npos)
        refuse(name, concat("the name ", entry.key, " cannot have a dot"));
      declare(inner, entry.key);
    }
  });
}

void OptionReader::list(Name name, Name help, const Declare& declare) {
  constexpr Name kRule = "a list of {key: value} entries";
  if (help_ != nullptr) {
    help_->push_back({concat(prefix_, name), "[]", std::string(kRule), std::string(help)});
  }
  Setting resolved{.kind = Kind::kList};
  if (const Setting* const items = given(name)) {
    const auto is_map = [](const Setting& item) { return item.kind == Kind::kMap; };
    if (items->kind != Kind::kList || !std::ranges::all_of(items->children, is_map)) {
      refuse(name, concat("it must be ", kRule));
    }
    for (const Setting& item : items->children) {
      const std::string prefix = concat(prefix_, name, '[', resolved.children.size(), "].");
      resolved.children.push_back(
          OptionReader(item, prefix, nullptr, warnings_, root_).run(declare));
    }
  }
  record(name, std::move(resolved));
}

}  // namespace keel
