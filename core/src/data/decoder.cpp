#include "data/decoder.hpp"

#include "tenon/ops.hpp"

namespace tenon {
namespace {

constexpr const char* kScaleState = "decode/scale";
constexpr const char* kShiftState = "decode/shift";

}  // namespace

Decoder::Decoder(const recipe::DataSettings& settings, const Column& inputs)
    : applies_(inputs.dtype == TENON_U8 || is_real(inputs.dtype)) {
  // Its source has scaled it.
  if (inputs.kind == TENON_KIND_ENCODED) {
    applies_ = false;
    return;
  }
  require(applies_ || (settings.mean.empty() && settings.deviation.empty()),
          settings.mean.empty() ? settings.deviation_place : settings.mean_place,
          ": 'mean' and 'std' do not apply to inputs that are ", dtype_name(inputs.dtype));
  const Shape sample = inputs.sample_shape();
  const size_t channels = sample.empty() ? 1 : sample.back();
  const auto at = [&](const std::vector<double>& values, const char* key, size_t channel,
                      double otherwise) {
    if (values.size() > 1 && values.size() != channels) {
      fail(TENON_ERROR_INPUT,
           &values == &settings.mean ? settings.mean_place : settings.deviation_place, ": '", key,
           "' has ", values.size(),
           " numbers, but needs one, or one for each channel: the last axis of ", sample);
    }
    return values.empty() ? otherwise : values[channel % values.size()];
  };
  // Repeating the channels along an image's row gives the device long runs to vectorise.
  const bool per_channel = settings.mean.size() > 1 || settings.deviation.size() > 1;
  if (per_channel) shape_.assign(sample.begin() + (sample.size() > 1 ? 1 : 0), sample.end());
  const double range = inputs.kind == TENON_KIND_PIXELS ? 255 : 1;
  for (int64_t i = 0; i < element_count(shape_); ++i) {
    const double deviation = at(settings.deviation, "std", i, 1);
    scale_.push_back(static_cast<float>(1 / (range * deviation)));
    shift_.push_back(static_cast<float>(-at(settings.mean, "mean", i, 0) / deviation));
  }
}

Value Decoder::decode(Value raw) const {
  if (!applies_) return raw;
  Value x = cast(raw, TENON_F32);
  if (!shape_.empty()) {
    return x * state(x.graph(), kScaleState, TENON_F32, shape_) +
           state(x.graph(), kShiftState, TENON_F32, shape_);
  }
  if (scale_[0] != 1) x = x * scale_[0];
  return shift_[0] != 0 ? x + shift_[0] : x;
}

std::map<std::string, std::vector<float>> Decoder::states() const {
  if (shape_.empty()) return {};
  return {{kScaleState, scale_}, {kShiftState, shift_}};
}

void Decoder::upload(const Session& session) const {
  for (const auto& [name, values] : states()) session.write(name, values);
}

}  // namespace tenon
