#include <keel/experiments/settings/yaml.h>

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/mark.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <keel/core/errors.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/yaml_syntax.h>

namespace keel {
namespace {

using Kind = Setting::Kind;

// Builds settings from the parser's events. yaml-cpp's own tree would hide repeated keys, ignore
// merge keys and expand aliases without bound.
class Builder : public YAML::EventHandler {
 public:
  Builder(std::string_view text, std::string file) : file_(std::move(file)) {
    for (size_t start = 0; start < text.size(); start += lines_.back().size() + 1) {
      lines_.push_back(text.substr(start, text.find('\n', start) - start));
    }
  }

  Setting take_root() {
    for (Setting& child : root_.children) child.reused = holds_anchor_in_use(child);
    return std::move(root_);
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp can start empty documents for ever on a stray comma.
    if (++documents_ > kDeepestConfig) refuse(mark.line + 1, "this is not valid YAML");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(make(Kind::kEmpty, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const bool is_unquoted = tag == "?";
    if (const std::string hint = invisible_character_hint(value); is_unquoted && !hint.empty()) {
      refuse(mark.line + 1, hint);
    }
    Setting setting = make(Kind::kText, mark, tag);
    setting.text = value;
    const size_t column = mark.column + (is_unquoted ? 0 : 1);
    if (std::cmp_less(mark.line, lines_.size()) && column <= lines_[mark.line].size() &&
        lines_[mark.line].substr(column).starts_with(value)) {
      setting.column = static_cast<int>(column) + 1;
    }
    add(std::move(setting), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark.line + 1, "an alias refers to what contains it");
    reused_.emplace(found->second.key, found->second.line);
    count(found->second, open_.size());
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({make(Kind::kList, mark, tag), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({make(Kind::kMap, mark, tag), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Setting setting;
    YAML::anchor_t anchor;
    std::optional<Setting> key{};
    std::map<std::string, int> lines{};
    std::vector<Setting> bases{};
  };

  [[noreturn]] void refuse(int line, const std::string& reason) const {
    throw InputError(Setting{.file = file_, .line = line}.where() + reason);
  }

  [[nodiscard]] bool holds_anchor_in_use(const Setting& setting) const {
    return reused_.contains({setting.key, setting.line}) ||
           std::ranges::any_of(setting.children,
                               [this](const Setting& child) { return holds_anchor_in_use(child); });
  }

  void count(const Setting& setting, size_t depth) {
    values_ += 1 + (setting.text.size() + setting.key.size()) / 64;
    if (depth > kDeepestConfig) {
      refuse(setting.line, concat("nesting is deeper than the limit of ", kDeepestConfig));
    }
    if (values_ > kMostConfigValues) {
      refuse(setting.line, concat("with aliases expanded there are more values than the limit of ",
                                  with_commas(kMostConfigValues)));
    }
    for (const Setting& child : setting.children) count(child, depth + 1);
  }

  Setting make(Kind kind, const YAML::Mark& mark, const std::string& tag = "") {
    Setting setting{.kind = kind, .file = file_, .line = mark.line + 1};
    if (tag.starts_with('!')) setting.tag = tag;
    if (tag == "tag:yaml.org,2002:str") setting.tag = "!";
    count(setting, open_.size());
    return setting;
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (Setting& base : done.bases) {
      if (base.kind != Kind::kMap) refuse(base.line, "<< takes a map, or a list of maps");
      for (Setting& child : base.children) {
        if (done.lines.emplace(child.key, 0).second)
          done.setting.children.push_back(std::move(child));
      }
    }
    add(std::move(done.setting), done.anchor);
  }

  void add(Setting setting, YAML::anchor_t anchor) {
    Open* const parent = open_.empty() ? nullptr : &open_.back();
    const std::optional<Setting> key =
        parent != nullptr ? std::exchange(parent->key, {}) : std::nullopt;
    setting.key = key ? key->text : "";
    if (key && std::exchange(setting.line, key->line) != key->line) setting.column = 0;
    if (anchor != YAML::NullAnchor) anchors_[anchor] = setting;

    if (parent == nullptr) {
      set_root(std::move(setting));
    } else if (parent->setting.kind == Kind::kList) {
      parent->setting.children.push_back(std::move(setting));
    } else if (key) {
      add_entry(*parent, std::move(setting));
    } else if (setting.kind == Kind::kText) {
      parent->key = std::move(setting);
    } else {
      refuse(setting.line, "a key must be a name");
    }
  }

  void add_entry(Open& map, Setting entry) {
    if (entry.key == "<<") {
      if (entry.kind != Kind::kList) return map.bases.push_back(std::move(entry));
      std::ranges::move(entry.children, std::back_inserter(map.bases));
    } else if (const auto [first, is_new] = map.lines.emplace(entry.key, entry.line); is_new) {
      map.setting.children.push_back(std::move(entry));
    } else {
      refuse(entry.line, concat(entry.key, " is given twice, on lines ", first->second, " and ",
                                entry.line, "; keep one"));
    }
  }

  void set_root(Setting setting) {
    if (setting.kind == Kind::kEmpty) return;
    if (root_.kind != Kind::kEmpty) {
      refuse(setting.line, "a second document begins here; remove the --- above it");
    }
    root_ = std::move(setting);
  }

  std::vector<std::string_view> lines_;
  std::string file_;
  Setting root_{.kind = Kind::kEmpty};
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Setting> anchors_;
  std::set<std::pair<std::string, int>> reused_;
  size_t values_ = 0;
  size_t documents_ = 0;
};

void emit(YAML::Emitter& out, const Setting& setting, int depth) {
  if (setting.tag.size() > 1) out << YAML::LocalTag(setting.tag.substr(1));
  if (setting.kind == Kind::kEmpty) {
    out << YAML::LowerNull << YAML::Null;
  } else if (setting.kind == Kind::kText) {
    // YAML 1.1 readers would take "off" for false.
    if (setting.text == "off" || setting.tag == "!") out << YAML::DoubleQuoted;
    out << setting.text;
  } else {
    const bool is_map = setting.kind == Kind::kMap;
    const bool holds_maps = !setting.children.empty() && setting.children[0].kind == Kind::kMap;
    if (is_map ? depth > 1 : !holds_maps) out << YAML::Flow;
    out << (is_map ? YAML::BeginMap : YAML::BeginSeq);
    for (const Setting& child : setting.children) {
      if (is_map) out << child.key;
      emit(out, child, depth + 1);
    }
    out << (is_map ? YAML::EndMap : YAML::EndSeq);
  }
}

}  // namespace

Setting parse_yaml(std::string_view text, const std::string& file) {
  Builder builder(text, file);
  parse_events(text, file, builder);
  return builder.take_root();
}

Setting read_yaml(const std::filesystem::path& file) {
  if (file.extension() == ".xml") {
    throw InputError(
        concat(file.string(), " is a model, not a config; name it as env.model in a YAML file"));
  }
  Setting settings = parse_yaml(read_file(file, kLargestConfigBytes), file.string());
  if (settings.kind != Kind::kMap) {
    throw InputError(
        concat(file.string(), settings.kind == Kind::kEmpty ? " is empty" : " is not a map of keys",
               "; a config needs at least `env: {name: ...}` and `algo: {name: ...}`"));
  }
  return settings;
}

std::string to_yaml(const Setting& settings) {
  YAML::Emitter out;
  emit(out, settings, 0);
  return concat(out.c_str(), '\n');
}

std::string to_flow_yaml(const Setting& settings) {
  YAML::Emitter out;
  out.SetSeqFormat(YAML::Flow);
  out.SetMapFormat(YAML::Flow);
  emit(out, settings, 0);
  return out.c_str();
}

Setting parse_overrides(const std::vector<std::string>& arguments) {
  Setting overrides;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    const std::string key = argument.substr(0, equals);
    if (equals == std::string::npos || concat('.', key, '.').find("..") != std::string::npos ||
        std::ranges::count(key, '.') > static_cast<int>(kDeepestConfig)) {
      throw InputError(concat("expected key=value, such as algo.max_kl=0.02, but got ", argument));
    }
    const std::string value = argument.substr(equals + 1);
    if (value.empty()) throw InputError(concat(key, " is empty; write a value after the ="));
    Setting one;
    try {
      const bool is_yaml = value.find_first_of("[{\"'!") == 0 || lowercase(value) == "null";
      one.set(key, is_yaml ? parse_yaml(value, "") : Setting::of(value));
    } catch (const InputError& error) {
      throw InputError(concat(argument, ": ", error.what()));
    }
    overrides.merge(one);
  }
  return overrides;
}

}  // namespace keel
