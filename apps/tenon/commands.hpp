// The commands of docs/command.md.
#pragma once

#include "arguments.hpp"
#include "tenon/train.hpp"

namespace tenon::app {

Command train_command();
Command audit_command();
Command eval_command();
Command predict_command();
Command embed_command();
Command export_command();
Command cluster_command();
Command neighbors_command();
Command pairwise_command();
Command bench_command();
Command fetch_command();
Command privacy_command();
Command compare_command();
Command devices_command();
Command plugins_command();
Command check_command();

// What `train` does, once `adjust` has had the recipe.
void train(const Arguments& arguments, const std::function<void(const Recipe&)>& adjust);

// With the files of --plugin, each of which must load.
Context load_plugins(const Arguments& arguments);

// What to do about it if `backend` is one that Tenon ships but this copy lacks; else empty.
std::string missing_backend_advice(const Context& context, const std::string& backend);
// Whether Tenon ships it or it is installed.
bool is_known_backend(const Context& context, const std::string& backend);

}  // namespace tenon::app
