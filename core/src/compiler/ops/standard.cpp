#include "compiler/ops/standard.hpp"

#include "compiler/ops/rules.hpp"

namespace tenon {

tenon_status standard_ops_entry(const tenon_host* table, tenon_registrar* registrar) {
  return enter_plugin(table, registrar, "ops", TENON_VERSION, [](const Registrar& plugin) {
    ops::offer_sources(plugin);
    ops::offer_secure(plugin);
    ops::offer_pointwise(plugin);
    ops::offer_shapes(plugin);
    ops::offer_indexing(plugin);
    ops::offer_batched_indexing(plugin);
    ops::offer_reductions(plugin);
    ops::offer_products(plugin);
    ops::offer_convolutions(plugin);
    ops::offer_similarity(plugin);
    ops::offer_patches(plugin);
    ops::offer_pooling(plugin);
    ops::offer_resampling(plugin);
    ops::offer_statistics(plugin);
    ops::offer_recurrent(plugin);
    ops::offer_attention(plugin);
    ops::offer_exchanges(plugin);
  });
}

}  // namespace tenon
