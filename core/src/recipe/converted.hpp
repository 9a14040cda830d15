// The key `graph` of [model]: a folder that `tenon.convert` wrote, in place of layers.
#pragma once

#include "recipe/graph_file.hpp"
#include "recipe/job.hpp"

namespace tenon::recipe {

// The name of the list, in the one layer that a converted model is, that has its modules.
constexpr const char* kModules = "modules";

// Sets the job's graph, its layer, its frozen parameters and its first weights. `folder` is the
// recipe's.
void read_converted(const Setting& model, const std::string& folder, Job& job);

// The loss that was converted with the model, if there is one.
std::optional<UseOf<tenon_loss>> converted_loss(const Job& job, bool is_private,
                                                const Registry& registry);

// Names all the batch norms at once. The privacy proof would refuse them too, but one at a time.
void require_no_batch_statistics(const Job& job);

// It changes whenever the file does.
std::string hash_of(const GraphFile& file);

}  // namespace tenon::recipe
