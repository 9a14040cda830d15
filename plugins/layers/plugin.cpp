#include "layers.hpp"

namespace tenon::layers {
namespace {

void offer(const Registrar& registrar) {
  offer_linear(registrar);
  offer_convolutions(registrar);
  offer_whitening(registrar);
  offer_scattering(registrar);
  offer_pooling(registrar);
  offer_resampling(registrar);
  offer_squeeze_excite(registrar);
  offer_tokens(registrar);
  offer_recurrent(registrar);
  offer_attention(registrar);
  offer_feed_forward(registrar);
  offer_positions(registrar);
  offer_patches(registrar);
  offer_normalization(registrar);
  offer_sample_normalization(registrar);
  offer_activations(registrar);
  offer_structure(registrar);
  offer_losses(registrar);
  offer_contrastive(registrar);
}

}  // namespace
}  // namespace tenon::layers

TENON_PLUGIN("layers", TENON_VERSION, tenon::layers::offer)
