#include <keel/envs/mujoco/contact_pairs.h>

#include <algorithm>
#include <memory>
#include <vector>

#include <keel/envs/mujoco/mjcf.h>

namespace keel {
namespace {

// With every geom in one place, MuJoCo itself reports each pair that may touch, in its own order
// and with its own mix of the two geoms' parameters.
std::vector<mjContact> possible_contacts(const mjModel& stock) {
  const std::unique_ptr<mjModel, decltype(&mj_deleteModel)> model(mj_copyModel(nullptr, &stock),
                                                                  mj_deleteModel);
  const Data data = make_data(*model);
  model->opt.disableflags |= mjDSBL_MIDPHASE;  // It goes by where the bodies are.
  mj_kinematics(model.get(), data.get());
  std::fill_n(data->geom_xpos, 3 * model->ngeom, 0);
  mj_collision(model.get(), data.get());
  std::vector<mjContact> contacts(data->contact, data->contact + data->ncon);
  const auto repeats = std::ranges::unique(contacts, [](const mjContact& a, const mjContact& b) {
    return std::ranges::equal(a.geom, b.geom);
  });
  contacts.erase(repeats.begin(), repeats.end());
  return contacts;
}

// Within a body of several geoms, the search drops some contacts that are only inside the margin.
bool can_be_listed(const mjModel& model, const mjContact& contact) {
  return std::ranges::all_of(contact.geom, [&](int geom) {
    const bool alone = model.body_geomnum[model.geom_bodyid[geom]] == 1;
    return (alone || contact.includemargin == 0) && model.geom_gap[geom] == 0 &&
           mj_id2name(&model, mjOBJ_GEOM, geom) != nullptr;
  });
}

}  // namespace

mjModel* with_listed_pairs(const mjModel& stock, mjSpec& spec) {
  constexpr size_t kMostPairs = 16;
  const std::vector<mjContact> contacts = possible_contacts(stock);
  if (contacts.empty() || contacts.size() > kMostPairs || stock.npair > 0) return nullptr;
  for (const mjContact& contact : contacts) {
    if (!can_be_listed(stock, contact)) return nullptr;
    mjsPair& pair = *mjs_addPair(&spec, nullptr);
    mjs_setString(pair.geomname1, mj_id2name(&stock, mjOBJ_GEOM, contact.geom[0]));
    mjs_setString(pair.geomname2, mj_id2name(&stock, mjOBJ_GEOM, contact.geom[1]));
    pair.condim = contact.dim;
    pair.margin = contact.includemargin;
    std::ranges::copy(contact.friction, pair.friction);
    std::ranges::copy(contact.solref, pair.solref);
    std::ranges::copy(contact.solimp, pair.solimp);
  }
  mjModel* const model = mj_compile(&spec, nullptr);
  if (model == nullptr) return nullptr;
  std::fill_n(model->body_contype, model->nbody, 0);
  std::fill_n(model->body_conaffinity, model->nbody, 0);
  return model;
}

}  // namespace keel
