// The steps around the transformer itself: an image processor, and sentence-transformers' modules.
#pragma once

#include "families.hpp"
#include "file_names.hpp"

namespace tenon::pretrained {

struct ImageProcessor {
  int64_t side = 0;      // of the square that the model gets
  int64_t shortest = 0;  // the shorter edge before the crop; 0 if the image is stretched
  std::string filter;
  std::vector<double> mean;
  std::vector<double> deviation;
};

ImageProcessor read_image_processor(const Config& config, const Architecture& model);

struct SentenceModules {
  std::string pooling;  // the layer's type
  Path pooling_config;
  bool normalizes = false;
  int64_t longest = 0;  // in tokens; 0 if it does not say
};

// Nothing if the folder has no modules.json.
std::optional<SentenceModules> read_sentence_modules(const Path& folder);

}  // namespace tenon::pretrained
