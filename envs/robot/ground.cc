#include <keel/envs/robot/ground.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <keel/envs/robot/objects.h>

namespace keel {
namespace {

using Vector = std::array<mjtNum, 3>;

constexpr double kDeepest = 0.1;
constexpr double kFar = 1e6;

// Only mj_ray takes an SDF. It leaves out geoms by their group, and those that cannot be seen.
double ray_to_sdf(const mjModel& model, const mjData& data, int geom, const Vector& from,
                  const Vector& along, Vector& normal) {
  std::vector<int> groups(model.ngeom, 1);
  std::vector<int> materials(model.ngeom, -1);
  std::vector<float> colours(4 * model.ngeom, 1);
  groups[geom] = 0;
  mjModel view = model;  // It shares the other arrays.
  view.geom_group = groups.data();
  view.geom_matid = materials.data();
  view.geom_rgba = colours.data();
  constexpr std::array<mjtByte, mjNGROUP> kFirstGroup = {1};
  return mj_ray(&view, &data, from.data(), along.data(), kFirstGroup.data(), /*flg_static=*/true,
                -1, nullptr, normal.data());
}

// The distance, or -1, of a vertical ray that starts `lift` above `point`.
double cast(const mjModel& model, const mjData& data, int geom, const mjtNum* point, double lift,
            double direction, Vector& normal) {
  constexpr Vector kEndless{};  // A plane's size bounds only its picture.
  const Vector from = {point[0], point[1], point[2] + lift};
  const Vector along = {0, 0, direction};
  const int type = model.geom_type[geom];
  if (type == mjGEOM_SDF) return ray_to_sdf(model, data, geom, from, along, normal);
  if (type == mjGEOM_HFIELD || type == mjGEOM_MESH) {
    return (type == mjGEOM_MESH ? mj_rayMesh : mj_rayHfield)(&model, &data, geom, from.data(),
                                                             along.data(), normal.data());
  }
  return mju_rayGeom(data.geom_xpos + 3 * geom, data.geom_xmat + 9 * geom,
                     type == mjGEOM_PLANE ? kEndless.data() : model.geom_size + 3 * geom,
                     from.data(), along.data(), type, normal.data());
}

// Infinite if the geom is neither under the point nor around it.
double height_over(const mjModel& model, const mjData& data, int geom, const mjtNum* point,
                   Revision revision) {
  Vector normal{};
  const auto down_from = [&](double lift) {
    const double distance = cast(model, data, geom, point, lift, -1, normal);
    return distance >= 0 ? distance - lift : kInfinity;
  };
  const int type = model.geom_type[geom];
  if (revision == Revision::kFirst) return down_from(kDeepest);
  if (type == mjGEOM_PLANE || type == mjGEOM_HFIELD) {  // All that is under these is inside them.
    const double near = down_from(kDeepest);
    return near < kInfinity && normal[2] > 0 ? near : down_from(1e3);
  }
  const double up = cast(model, data, geom, point, 0, 1, normal);
  return up >= 0 && normal[2] > 0 ? -up : down_from(0);
}

bool belongs_to(const mjModel& model, int geom, int root) {
  return geom >= 0 && model.body_rootid[model.geom_bodyid[geom]] == root;
}

// The lowest z of the boxes around the solid geoms under `root`.
double lowest_point(const mjModel& model, const mjData& data, int root) {
  double lowest = kInfinity;
  for (int geom = 0; geom < model.ngeom; ++geom) {
    if (!belongs_to(model, geom, root) || !can_collide(model, geom)) continue;
    double z = data.geom_xpos[3 * geom + 2];
    for (int axis = 0; axis < 3; ++axis) {
      const double up = data.geom_xmat[9 * geom + 6 + axis];
      z += up * model.geom_aabb[6 * geom + axis] -
           std::abs(up) * model.geom_aabb[6 * geom + 3 + axis];
    }
    lowest = std::min(lowest, z);
  }
  return lowest;
}

}  // namespace

Ground::Ground(const mjModel& model, Revision revision, bool has_mocap) : revision_(revision) {
  std::vector<bool> moves(model.nbody);
  for (int joint = 0; joint < model.njnt; ++joint)
    moves[model.body_rootid[model.jnt_bodyid[joint]]] = true;
  for (int geom = 0; geom < model.ngeom; ++geom) {
    const int root = model.body_rootid[model.geom_bodyid[geom]];
    const bool is_marker = model.body_mocapid[root] >= 0 && !has_mocap;
    if (!can_collide(model, geom) || moves[root] || is_marker) continue;
    geoms_.push_back(geom);
    has_only_planes_ &= model.geom_type[geom] == mjGEOM_PLANE;
  }
}

double Ground::signed_height(const mjModel& model, const mjData& data, const mjtNum* point) const {
  double lowest = kInfinity;
  for (const int geom : geoms_)
    lowest = std::min(lowest, height_over(model, data, geom, point, revision_));
  return lowest;
}

double Ground::height(const mjModel& model, const mjData& data, const mjtNum* point) const {
  const double height = signed_height(model, data, point);
  return -kDeepest <= height && height < kInfinity ? height : point[2];
}

bool Ground::is_pressed(const mjModel& model, mjData& data, int root) const {
  mj_kinematics(&model, &data);
  mj_flex(&model, &data);
  mj_collision(&model, &data);
  return std::any_of(data.contact, data.contact + data.ncon, [&](const mjContact& contact) {
    const auto is_ground = [&](int geom) { return std::ranges::binary_search(geoms_, geom); };
    return contact.dist < 0 &&
           ((belongs_to(model, contact.geom[0], root) && is_ground(contact.geom[1])) ||
            (belongs_to(model, contact.geom[1], root) && is_ground(contact.geom[0])));
  });
}

std::optional<double> Ground::gap_to_planes(const mjModel& model, mjData& data, int root) const {
  double gap = kFar;
  for (const int plane : geoms_) {
    const bool is_floor = model.geom_type[plane] == mjGEOM_PLANE;
    for (int geom = 0; is_floor && geom < model.ngeom; ++geom) {
      if ((model.geom_contype[geom] | model.geom_conaffinity[geom]) != 0 &&
          belongs_to(model, geom, root))
        gap = std::min(gap, mj_geomDistance(&model, &data, plane, geom, kFar, nullptr));
    }
  }
  return gap < kFar ? std::optional(gap) : std::nullopt;
}

// MuJoCo has no distance to a height field or an SDF, so this searches with its collision test.
std::optional<double> Ground::resting_height(const mjModel& model, mjData& data, int joint) const {
  const int root = model.jnt_bodyid[joint];
  mjtNum& z = data.qpos[model.jnt_qposadr[joint] + 2];
  const double start = z;
  mj_kinematics(&model, &data);
  const auto is_level = [&](int plane) { return data.geom_xmat[9 * plane + 8] == 1; };
  if (revision_ == Revision::kFirst ||
      (has_only_planes_ && std::ranges::all_of(geoms_, is_level))) {
    const std::optional<double> gap = gap_to_planes(model, data, root);
    return gap ? std::optional(start - *gap) : std::nullopt;
  }
  const double height = signed_height(model, data, data.xpos + 3 * root);
  const double reach = start - lowest_point(model, data, root);
  if (std::isinf(reach)) return std::nullopt;
  const auto is_pressed_at = [&](double level) {
    z = level;
    const bool result = is_pressed(model, data, root);
    z = start;
    return result;
  };
  // From where it would stand on level ground, it climbs until it is free, or sinks until it is
  // not.
  constexpr double kStride = 0.01;
  double from = height < kInfinity ? start - height + reach : start;
  const bool climbs = is_pressed_at(from);
  double to = from;
  for (int strides = 0; strides == 0 || is_pressed_at(to) == climbs; ++strides) {
    if (strides == (climbs ? 1000 : 100)) return std::nullopt;
    from = to;
    to += climbs ? kStride : -kStride;
  }
  for (int halvings = 0; halvings < 10; ++halvings) {
    const double middle = (from + to) / 2;
    (is_pressed_at(middle) == climbs ? from : to) = middle;
  }
  return climbs ? to : from;
}

}  // namespace keel
