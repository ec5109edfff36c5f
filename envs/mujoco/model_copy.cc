#include <keel/envs/mujoco/model_copy.h>

#include <mujoco/mjxmacro.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace keel {
namespace {

struct LightCopy {
  Model original;
  mjModel model;
  std::vector<std::shared_ptr<void>> arrays{};

  template <typename Number>
  void own(std::string_view name, Number*& array, size_t size) {
    constexpr std::array kShared = {"mesh_", "tex_", "hfield_", "skin_", "bvh_", "oct_"};
    if (size == 0 ||
        std::ranges::any_of(kShared, [&](const char* kind) { return name.starts_with(kind); }))
      return;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::vector<bool> is no array.
    const std::shared_ptr<Number[]> copy = std::make_unique<Number[]>(size);
    std::copy_n(array, size, copy.get());
    array = copy.get();
    arrays.push_back(copy);
  }
};

}  // namespace

std::shared_ptr<mjModel> light_copy(const Model& model) {
  const auto copy = std::make_shared<LightCopy>(LightCopy{model, *model});
#undef MJ_M
#define MJ_M(size) model->size
#define X(type, name, rows, columns) copy->own(#name, copy->model.name, model->rows*(columns));
  MJMODEL_POINTERS
#undef X
  return {copy, &copy->model};
}

void update_constants(mjModel& copy, mjData& data) {
  // Shown no bounding volumes, MuJoCo does not write to the shared ones.
  const std::vector<int> addresses(copy.body_bvhadr, copy.body_bvhadr + copy.nbody);
  const std::vector<int> counts(copy.body_bvhnum, copy.body_bvhnum + copy.nbody);
  std::fill_n(copy.body_bvhadr, copy.nbody, -1);
  std::fill_n(copy.body_bvhnum, copy.nbody, 0);
  mj_setConst(&copy, &data);
  std::ranges::copy(addresses, copy.body_bvhadr);
  std::ranges::copy(counts, copy.body_bvhnum);
}

}  // namespace keel
