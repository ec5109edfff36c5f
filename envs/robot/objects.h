#pragma once

#include <string>
#include <vector>

#include <keel/core/options.h>
#include <keel/envs/mujoco/mjcf.h>

// How a robot's YAML picks the joints, bodies and other objects of its model.
namespace keel {

/// Empty for an object that has none.
std::string name_of(const mjModel& model, mjtObj type, int id);
/// By id, for all objects of a type.
std::vector<std::string> object_names(const mjModel& model, mjtObj type);

/// The places in `names` of `pattern` itself, or else of the names that fit it. A `*` stands for
/// any text.
std::vector<int> matching(const std::vector<std::string>& names, const std::string& pattern);
/// "the model has no joint named X; did you mean Y?"
std::string no_such(std::string_view noun, const std::string& name, std::vector<std::string> names);

/// Reads `key` as names or patterns, and returns the ids of the objects, or of all if there are no
/// names. For joints and geoms, a body's name stands for those that it has: they form one group.
/// Every other group has one object.
std::vector<std::vector<int>> read_groups(OptionReader& reader, std::string_view key,
                                          const mjModel& model, mjtObj type);
/// The same, in one list.
std::vector<int> read_objects(OptionReader& reader, std::string_view key, const mjModel& model,
                              mjtObj type);

/// Reads `axes` as indices below `width`, or as words whose index is their place in `words`.
std::vector<int> read_axes(OptionReader& reader, int width, const std::vector<std::string>& words);

/// Whether a geom is in one of the model's explicit contact pairs.
bool is_paired(const mjModel& model, int geom);
bool can_collide(const mjModel& model, int geom);

/// The numbers that a joint has in `qpos`, and in `qvel`.
int position_width(int joint_type);
int velocity_width(int joint_type);

}  // namespace keel
