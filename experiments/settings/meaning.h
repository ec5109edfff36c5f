#pragma once

#include <string>

// The config keys that decide what stored weights stand for. Their shapes alone do not tell.
namespace keel {

bool shapes_the_policy(const std::string& key);
bool shapes_a_critic(const std::string& key);
/// Those of both, and the keys of a task that choose its observations and actions.
bool gives_weights_meaning(const std::string& key);

}  // namespace keel
