#include "inference/runner.hpp"

#include <bit>

#include "model/chunks.hpp"
#include "runtime/fitting.hpp"
#include "runtime/transfers.hpp"
#include "tenon/tensor.h"

namespace tenon::inference {

Ladder Runner::ladder(int64_t best_chunk) const {
  int64_t rows = best_chunk;
  const AttrsView facts(tenon_device_facts(device_));
  if (facts.has("cache_bytes")) {
    // Each chunk reads all the weights, so many of them are worth some misses of the cache.
    int64_t weights = 0;
    for (const auto& [name, values] : saved_.weights) weights += std::ssize(values);
    const int64_t values = std::min(weights, facts.integer("cache_bytes") / 2);
    rows = std::clamp(values / saved_.widest_sample, best_chunk, 4 * best_chunk);
  }
  const auto top = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(rows, most_rows_)));
  // A processor pays for every row, while a short chunk leaves most of a GPU idle.
  const bool is_host = tenon_device_stream(device_) == nullptr;
  return {top, is_host ? std::min<int64_t>(top / 64, 3) : top / 8};
}

std::vector<int64_t> Runner::chunks_for(const Job& job, const Samples& samples) const {
  const int64_t best = model::best_chunk(tenon_device_facts(device_), saved_.widest_sample);
  if (!job.as_in_training) return ladder(best).cover(samples.split().rows());
  const int64_t rows = samples.split().rows();
  const int64_t chunk = model::even_chunk(rows, std::min(best, most_rows_));
  return std::vector(model::count_chunks(rows, chunk), chunk);
}

bool Runner::compile_if_it_fits(Programs::Builds builds, bool is_last_try) {
  try {
    programs_.emplace(saved_, device_, options_, std::move(builds));
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_MEMORY || is_last_try) throw;
  }
  return programs_.has_value();
}

bool Runner::provide(const Job& job, const Samples& samples, const std::vector<int64_t>& chunks) {
  Programs::Builds needed;
  for (const int64_t rows : chunks) {
    needed.try_emplace({job.purpose, rows, samples.given(), job.as_in_training}, job.build);
  }
  const auto exists = [&](const auto& one) { return programs_->builds().contains(one.first); };
  if (programs_ && std::ranges::all_of(needed, exists)) return true;

  // A session takes no more programs once it has its memory, so a new one gets the old ones too.
  // The training's chunks have any size, and must not pile up.
  if (programs_ && !job.as_in_training) {
    Programs::Builds all = programs_->builds();
    std::erase_if(all, [](const auto& one) { return one.first.as_in_training; });
    all.insert(needed.begin(), needed.end());
    if (compile_if_it_fits(std::move(all), false)) return true;
  }
  return compile_if_it_fits(std::move(needed), chunks.front() == 1);
}

std::vector<int64_t> Runner::prepare(const Job& job, const Samples& samples) {
  std::vector<int64_t> chunks = chunks_for(job, samples);
  largest_that_fits(chunks.front(), 1, [&](int64_t rows) {
    if (rows < chunks.front()) {
      most_rows_ = rows;
      chunks = chunks_for(job, samples);
    }
    return provide(job, samples, chunks) ? 0 : 1;
  });
  return chunks;
}

void Runner::run(const Job& job, const Samples& samples, const OnRows& on_rows) {
  std::vector<float> values;
  run_chunks(job, samples,
             [&](int64_t first, int64_t count, int64_t columns, const Session& session,
                 const std::string& state) {
               values.resize(count * columns);
               read_part(session, {state, 0, values.size() * sizeof(float)}, values.data());
               on_rows(first, count, columns, values.data());
             });
}

void Runner::run_chunks(const Job& job, const Samples& samples, const OnChunk& on_chunk) {
  require(device_ != nullptr, "the model was opened without a device");
  int64_t first = 0;
  for (const int64_t chunk : prepare(job, samples)) {
    const Session& session = programs_->session();
    const Programs::Entry& entry =
        programs_->at({job.purpose, chunk, samples.given(), job.as_in_training});
    const int64_t count = std::min(chunk, samples.split().rows() - first);
    samples.feed(*device_, session, entry, {first, count, chunk});
    session.run(entry.model);
    on_chunk(first, count, entry.columns, session, entry.results);
    first += count;
  }
}

}  // namespace tenon::inference
