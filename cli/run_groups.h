#pragma once

#include <keel/core/setting.h>
#include <keel/io/formats/csv.h>
#include <keel/io/render/svg.h>

namespace keel {

/// Runs that share a curve: they differ only in their seed, or in settings that cannot change what
/// is learned and that no grid varied.
struct Group {
  Setting settings;
  std::string task;
  std::string algorithm;
  std::string name;
  std::vector<Table> runs{};
};

/// A folder that is no run stands for the runs in it and in its folders, as a sweep's does.
std::vector<Group> read_groups(const std::vector<std::string>& folders);

/// Names a group, with the keys in which it differs from others of its algorithm and task.
Figure::Label legend_for(const Group& group, const std::vector<Group>& groups);

}  // namespace keel
