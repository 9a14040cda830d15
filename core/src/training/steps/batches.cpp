#include "training/steps/batches.hpp"

#include "compiler/graph/naming.hpp"
#include "data/decoder.hpp"

namespace tenon::training {

Forward forward(model::Builder& builder, const Workload& work, const Split& split, Value rows,
                Augment augment) {
  const model::Batch batch(split, [&](const Column& column) {
    const Naming naming(rows.graph(), "data");
    const Value gathered = work.window.gather(split, column, rows);
    if (!column.has_tokens() || !work.mechanism) return gathered;
    return select(less(full_like(gathered, -1), reshape(rows, {rows.dim(0), 1})), gathered, -1);
  });
  return model::forward(builder, work.job, batch, augment);
}

void upload_data(const Session& session, Workload& work) {
  Decoder(work.job.data, work.data.train.inputs).upload(session);
  // The larger comes last, when it no longer shares its source and can free it as it goes.
  move_to_device(session, work.data.test);
  move_to_device(session, work.data.train);
}

}  // namespace tenon::training
