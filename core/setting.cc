#include <keel/core/setting.h>

#include <algorithm>
#include <tuple>

#include <keel/core/text.h>

namespace keel {
namespace {

std::pair<std::string_view, std::string_view> split_first(std::string_view path) {
  const size_t dot = path.find('.');
  if (dot == std::string_view::npos) return {path, {}};
  return {path.substr(0, dot), path.substr(dot + 1)};
}

Setting& child_named(Setting& map, std::string_view key) {
  if (map.kind != Setting::Kind::kMap) map = {.key = map.key};
  const auto found = std::ranges::find(map.children, key, &Setting::key);
  if (found != map.children.end()) return *found;
  return map.children.emplace_back(Setting{.key = std::string(key)});
}

}  // namespace

const Setting* Setting::find(std::string_view path) const {
  const auto [first, rest] = split_first(path);
  const auto found = std::ranges::find(children, first, &Setting::key);
  if (kind != Kind::kMap || found == children.end()) return nullptr;
  return rest.empty() ? &*found : found->find(rest);
}

void Setting::set(std::string_view path, Setting value) {
  const auto [first, rest] = split_first(path);
  Setting& child = child_named(*this, first);
  if (rest.empty()) {
    value.key = first;
    child = std::move(value);
  } else {
    child.set(rest, std::move(value));
  }
}

void Setting::erase(std::string_view path) {
  const auto [first, rest] = split_first(path);
  const auto found = std::ranges::find(children, first, &Setting::key);
  if (found == children.end()) return;
  if (rest.empty()) {
    children.erase(found);
  } else {
    found->erase(rest);
  }
}

void Setting::merge(const Setting& other) {
  for (const Setting& source : other.children) {
    Setting& target = child_named(*this, source.key);
    if (source.kind == Kind::kMap && target.kind == Kind::kMap && !target.children.empty()) {
      target.merge(source);
      if (source.origin != Origin::kPreset) target.origin = source.origin;
      if (!source.file.empty())
        std::tie(target.file, target.line) = std::tie(source.file, source.line);
    } else {
      target = source;
    }
  }
}

Setting Setting::from(Origin source) const {
  Setting copy = *this;
  if (origin != Origin::kPreset) copy.origin = source;
  for (Setting& child : copy.children) child = child.from(source);
  return copy;
}

std::string Setting::where() const { return file.empty() ? "" : concat(file, ':', line, ": "); }

std::string Setting::describe() const {
  if (kind == Kind::kEmpty || (kind == Kind::kText && text.empty())) return "empty";
  // Quotes matter only where the text could be taken for something else.
  if (tag == "!" && (parse_number(text) || parse_bool(text))) return concat('"', text, '"');
  if (kind == Kind::kText) return text;
  std::vector<std::string> parts;
  parts.reserve(children.size());
  for (const Setting& child : children) {
    parts.push_back(kind == Kind::kMap ? concat(child.key, ": ", child.describe())
                                       : child.describe());
  }
  return kind == Kind::kMap ? concat('{', join(parts), '}') : concat('[', join(parts), ']');
}

}  // namespace keel
