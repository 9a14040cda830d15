// The parts of the plugin, and the checks that they share.
#pragma once

#include "tenon/nn.hpp"

namespace tenon::layers {

void offer_linear(const Registrar& registrar);
void offer_convolutions(const Registrar& registrar);
void offer_whitening(const Registrar& registrar);
void offer_scattering(const Registrar& registrar);
void offer_pooling(const Registrar& registrar);
void offer_resampling(const Registrar& registrar);
void offer_squeeze_excite(const Registrar& registrar);
void offer_tokens(const Registrar& registrar);
void offer_recurrent(const Registrar& registrar);
void offer_attention(const Registrar& registrar);
void offer_feed_forward(const Registrar& registrar);
void offer_positions(const Registrar& registrar);
void offer_patches(const Registrar& registrar);
void offer_normalization(const Registrar& registrar);
void offer_sample_normalization(const Registrar& registrar);
void offer_activations(const Registrar& registrar);
void offer_structure(const Registrar& registrar);
void offer_losses(const Registrar& registrar);
void offer_contrastive(const Registrar& registrar);

// Registers a layer that refuses tokens and unscaled pixels.
void offer_on_reals(const Registrar& registrar, const Description& description, Layer layer);

// The shape of one sample of a batch.
Shape sample_shape(Value batch);

// What a batch holds, for messages: "28 x 28 images with 1 channel".
std::string describe(Value batch);

void require_images(Value batch);
void require_sequences(Value batch);
void require_vectors_or_sequences(Value batch);

// Whether these are sequences [N, T, C] whose rows may end in padding. What a layer leaves there is
// finite but means nothing, so one that combines steps must mask it.
bool is_padded(Scope scope, Value batch);
// Both for padded sequences, whose steps are axis 1 of `x`. The count is F32 [N, 1, ...], and 1 for
// a row of nothing but padding, so that it can divide.
Value zero_padding(Scope scope, Value x);
Value real_steps(Scope scope, Value x);
// I32 [N], for any sequences.
Value real_lengths(Scope scope, Value sequences);

// The tanh that stands in for erf(x / sqrt(2)) in GELU's approximation.
constexpr double kGeluCubic = 0.044715;
Value tanh_for_gelu(Value x);

// The most units, channels or rows of a layer.
constexpr double kMaxOutputs = 1 << 24;
constexpr Option kBias{"bias", TENON_OPTION_BOOL, "true", "Add a learned bias"};

// The largest kernel, stride or padding.
constexpr double kMaxWindow = 4096;

// An option that is one number, or two for rows and columns.
Shape read_pair(Options options, const char* name);

}  // namespace tenon::layers
