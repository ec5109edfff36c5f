#include <keel/envs/robot/objects.h>

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <span>

#include <keel/core/text.h>

namespace keel {
namespace {

using Groups = std::vector<std::vector<int>>;

Groups groups_named(const std::string& pattern, const mjModel& model, mjtObj type) {
  Groups groups;
  for (const int id : matching(object_names(model, type), pattern)) {
    if (type != mjOBJ_BODY || id > 0 || pattern == "world") groups.push_back({id});
  }
  if (!groups.empty() || (type != mjOBJ_JOINT && type != mjOBJ_GEOM)) return groups;
  const bool joints = type == mjOBJ_JOINT;
  for (const int body : matching(object_names(model, mjOBJ_BODY), pattern)) {
    std::vector<int> own((joints ? model.body_jntnum : model.body_geomnum)[body]);
    std::iota(own.begin(), own.end(), (joints ? model.body_jntadr : model.body_geomadr)[body]);
    if (!own.empty()) groups.push_back(own);
  }
  // A <freejoint/> seldom has a name.
  const auto free =
      std::find(model.jnt_type, model.jnt_type + model.njnt, mjJNT_FREE) - model.jnt_type;
  if (groups.empty() && joints && pattern == "root" && free < model.njnt)
    groups.push_back({static_cast<int>(free)});
  return groups;
}

}  // namespace

std::string name_of(const mjModel& model, mjtObj type, int id) {
  const char* const name = mj_id2name(&model, type, id);
  return name != nullptr ? name : "";
}

std::vector<std::string> object_names(const mjModel& model, mjtObj type) {
  const std::map<mjtObj, mjtSize> counts = {
      {mjOBJ_BODY, model.nbody}, {mjOBJ_JOINT, model.njnt},     {mjOBJ_GEOM, model.ngeom},
      {mjOBJ_SITE, model.nsite}, {mjOBJ_SENSOR, model.nsensor}, {mjOBJ_ACTUATOR, model.nactuator},
      {mjOBJ_KEY, model.nkey}};
  std::vector<std::string> names(counts.at(type));
  for (int id = 0; id < std::ssize(names); ++id) names[id] = name_of(model, type, id);
  return names;
}

std::vector<int> matching(const std::vector<std::string>& names, const std::string& pattern) {
  if (pattern.empty()) return {};
  if (const auto found = std::ranges::find(names, pattern); found != names.end())
    return {static_cast<int>(found - names.begin())};
  std::string glob = pattern;
  for (const char* const special : {"\\", "?", "["})
    glob = replace_all(glob, special, concat('\\', special));
  std::vector<int> places;
  for (int i = 0; i < std::ssize(names); ++i) {
    if (fnmatch(glob.c_str(), names[i].c_str(), 0) == 0) places.push_back(i);
  }
  return places;
}

std::string no_such(std::string_view noun, const std::string& name,
                    std::vector<std::string> names) {
  std::erase(names, "");
  return concat("the model has no ", noun, " named ", name, "; ", suggest(name, names));
}

Groups read_groups(OptionReader& reader, std::string_view key, const mjModel& model, mjtObj type) {
  const char* const noun = mju_type2Str(type);
  std::vector<std::string> patterns;
  reader.add(key, patterns, "Names in the model, in which * stands for any text; empty means all");
  Groups groups = patterns.empty() ? groups_named("*", model, type) : Groups();
  for (size_t i = 0; i < patterns.size(); ++i) {
    const Groups found = groups_named(patterns[i], model, type);
    if (found.empty()) reader.refuse(key, i, no_such(noun, patterns[i], object_names(model, type)));
    groups.insert(groups.end(), found.begin(), found.end());
  }
  if (groups.empty()) reader.refuse(key, concat("the model has no ", noun, "; add one"));
  return groups;
}

std::vector<int> read_objects(OptionReader& reader, std::string_view key, const mjModel& model,
                              mjtObj type) {
  std::vector<int> ids;
  for (const std::vector<int>& group : read_groups(reader, key, model, type))
    ids.insert(ids.end(), group.begin(), group.end());
  return ids;
}

std::vector<int> read_axes(OptionReader& reader, int width, const std::vector<std::string>& words) {
  std::vector<std::string> names;
  reader.add("axes", names, "x, y, z or indices from 0; empty means all");
  std::vector<int> axes;
  for (const std::string& name : names) {
    const auto word = std::ranges::find(words, lowercase(name));
    const int64_t axis =
        word != words.end() ? word - words.begin() : parse_integer(name).value_or(-1);
    if (axis < 0 || axis >= width) {
      reader.refuse("axes", axes.size(),
                    concat("each must be ", words.empty() ? "" : join(words) + " or ",
                           "an index, and this has only indices 0 to ", width - 1));
    }
    axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

bool is_paired(const mjModel& model, int geom) {
  return std::ranges::count(std::span(model.pair_geom1, model.npair), geom) +
             std::ranges::count(std::span(model.pair_geom2, model.npair), geom) >
         0;
}

bool can_collide(const mjModel& model, int geom) {
  return (model.geom_contype[geom] | model.geom_conaffinity[geom]) != 0 || is_paired(model, geom);
}

// By joint type: free, ball, slide, hinge.
int position_width(int joint_type) { return std::array{7, 4, 1, 1}.at(joint_type); }
int velocity_width(int joint_type) { return std::array{6, 3, 1, 1}.at(joint_type); }

}  // namespace keel
