#include "inference/runner.hpp"

#include <cstring>

#include "runtime/transfers.hpp"
#include "training/data/given_tensors.hpp"
#include "training/evaluation/evaluation.hpp"

namespace tenon::inference {
namespace {

constexpr const char* kResultsState = "batch/results";

// A short last chunk is filled with zeros. Outside training no layer mixes samples.
void feed(const Session& session, const std::string& state, const training::Column& column,
          int64_t first, int64_t chunk) {
  const int64_t width = column.bytes() / column.shape[0];
  const char* start = &column.memory[first * width];
  if (first + chunk <= column.shape[0]) return session.write(state, start, chunk * width);
  std::vector<char> filled(chunk * width);
  std::memcpy(filled.data(), start, (column.shape[0] - first) * width);
  session.write(state, filled);
}

}  // namespace

void Runner::compile(Prepared& prepared, const Build& build) const {
  Trace trace(saved_, prepared.chunk, saved_.inputs().dtype);
  const Value results = build(trace);
  prepared.columns = results.dim(1);
  assign(kResultsState, results);
  std::map<std::string, const std::vector<float>*> constants;
  for (const tenon_node* node : ancestors({results.get()->node})) {
    if (node->op != "tenon.state") continue;
    const std::string name = node->read_attrs().string("name");
    if (const auto* contents = trace.contents(*node)) {
      constants[name] = contents;
    } else {
      prepared.fed.push_back(name);
    }
  }
  prepared.program = prepared.session.compile(trace.graph());
  prepared.session.allocate();
  for (const auto& [name, contents] : constants) prepared.session.write(name, *contents);
}

void Runner::prepare(const std::string& purpose, const Build& build, int64_t wanted_chunk) {
  latest_.reset();
  for (int64_t chunk = wanted_chunk; !latest_; chunk /= 2) {
    Prepared prepared{Session(device_, options_), purpose, wanted_chunk, chunk};
    try {
      compile(prepared, build);
      latest_ = std::move(prepared);
    } catch (const Error& error) {
      if (error.status() != TENON_ERROR_MEMORY || chunk == 1) throw;
    }
  }
}

void Runner::run(const std::string& purpose, const Build& build, const training::Split& rows,
                 const OnRows& on_rows) {
  std::vector<float> values;
  run_chunks(purpose, build, rows,
             [&](int64_t first, int64_t count, int64_t columns, const Session& session,
                 const std::string& state) {
               values.resize(count * columns);
               read_part(session, {state, 0, values.size() * sizeof(float)}, values.data());
               on_rows(first, count, columns, values.data());
             });
}

void Runner::run_chunks(const std::string& purpose, const Build& build, const training::Split& rows,
                        const OnChunk& on_chunk) {
  require(device_ != nullptr, "the model was opened without a device");
  // The training's own chunks, so that a test set is rounded as it was there.
  const int64_t limit = training::best_chunk(tenon_device_facts(device_), saved_.widest_sample);
  const int64_t wanted = training::Evaluation(rows, limit).chunk();
  std::optional<tensors::Sweep> converter;
  if (rows.inputs.on_device) converter = training::converter_of(rows.inputs);
  if (!latest_ || latest_->purpose != purpose || latest_->wanted_chunk != wanted) {
    prepare(purpose, build, wanted);
  }
  const Prepared& ready = *latest_;
  for (int64_t first = 0; first < rows.rows(); first += ready.chunk) {
    const int64_t count = std::min(ready.chunk, rows.rows() - first);
    for (const std::string& state : ready.fed) {
      if (converter && state == kInputsState) {
        converter->copy(tensors::row_range(first, count), ready.session, state);
        continue;
      }
      feed(ready.session, state, state == kInputsState ? rows.inputs : rows.targets, first,
           ready.chunk);
    }
    ready.session.run(ready.program);
    on_chunk(first, count, ready.columns, ready.session, kResultsState);
  }
}

}  // namespace tenon::inference
