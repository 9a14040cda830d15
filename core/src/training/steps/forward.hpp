// From row numbers to losses: gathering, augmenting, decoding and the model.
#pragma once

#include "tenon/session.hpp"
#include "data/decoder.hpp"
#include "training/steps/workload.hpp"

namespace tenon::training {

struct Forward {
  Value inputs;  // as gathered
  Value output;
  Value targets;          // none in a self-supervised job,
  Value losses;           // which also has these only in training
  Value single_output{};  // without the test views
};

enum class Augment { kNo, kYes, kTestViews };

// The model's mean output over the job's test views of inputs that are not yet decoded.
Value mean_of_views(model::Builder& builder, const recipe::Job& job, const Decoder& decoder,
                    Value raw);

// A row outside the split is all zeros or, in a private step on tokens, all padding.
Forward forward(model::Builder& builder, const Workload& work, const Split& split, Value rows,
                Augment augment);

// The most rows worth evaluating at once on the device with these facts.
int64_t best_chunk(AttrsView device, int64_t widest_sample);

// Writes the states that `forward` reads, and frees the host's copy of what is not streamed.
void upload_data(const Session& session, Workload& work);

}  // namespace tenon::training
