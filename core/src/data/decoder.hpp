// Scaling pixels to 0..1 and (x - mean) / std, as x * scale + shift.
#pragma once

#include "data/dataset.hpp"
#include "tenon/session.hpp"

namespace tenon {

class Decoder {
 public:
  Decoder(const recipe::DataSettings& settings, const Column& inputs);

  Value decode(Value raw) const;
  // The states that `decode` reads, with their values.
  std::map<std::string, std::vector<float>> states() const;
  void upload(const Session& session) const;

 private:
  bool applies_;
  Shape shape_;  // of the two states; empty where constants do
  std::vector<float> scale_;
  std::vector<float> shift_;
};

}  // namespace tenon
