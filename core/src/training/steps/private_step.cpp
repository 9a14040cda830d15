#include "training/steps/private_step.hpp"

#include <cmath>

#include "privacy/clipping/clip.hpp"
#include "compiler/graph/naming.hpp"
#include "privacy/step/noisy_sum.hpp"
#include "privacy/step/keys.hpp"

namespace tenon::training {
namespace {

// A layer's own state would be a way around the noise. Even a count of calls shows batch sizes.
void require_no_assignment(Graph graph, const model::Builder& builder) {
  for (const auto& node : graph.get()->nodes) {
    if (node->op != "tenon.assign") continue;
    const std::string author = builder.author(*node);
    require(author.empty(), author, " cannot be trained privately: it changes '",
            node->read_attrs().string("name"), "' with each batch, which no noise would cover");
  }
}

// Any other assignment would also act on the micro-batches whose update is dropped, and so on
// sums that share the step's noise.
void require_conditional_update(Graph graph, const model::Builder& builder) {
  for (const auto& node : graph.get()->nodes) {
    if (node->op != "tenon.assign" || builder.is_conditional(*node)) continue;
    const std::string author = builder.author(*node);
    require(author.empty(), author, " cannot be used privately: it emits tenon.assign for '",
            node->read_attrs().string("name"),
            "' itself. It must declare and assign its states through its scope");
  }
}

void require_separate(clipping::Separation& separation, Value losses,
                      const model::Builder& builder) {
  const tenon_node* obstacle = separation.obstacle(losses, 1);
  if (obstacle == nullptr) return;
  fail(TENON_ERROR_INPUT, builder.author(*obstacle), " cannot be trained privately: its ",
       obstacle->op,
       " mixes a batch's samples, or has no privacy rule to show that it keeps them apart. In "
       "place of a norm over the batch, use one within each sample: group_norm or layer_norm");
}

Values clipped_sums(const Workload& work, const model::Builder& builder, const Forward& batch,
                    Value counts, Value secrets, const NoisySum& sum, tenon_precision precision) {
  const recipe::PrivacySettings& settings = *work.job.privacy;
  clipping::Separation separation(counts.dim(0), {batch.inputs, batch.targets, counts, secrets});
  require_separate(separation, batch.losses, builder);
  require_no_assignment(counts.graph(), builder);

  const std::vector<model::Parameter>& parameters = builder.parameters();
  const Values sums = differentiate(batch.losses, counts, values_of(parameters));
  std::vector<clipping::Gradient> gradients;
  std::map<const void*, size_t> groups;
  for (size_t i = 0; i < sums.size(); ++i) {
    const void* owner = settings.per_layer ? parameters[i].variable->owner : nullptr;
    gradients.push_back({sums[i], groups.try_emplace(owner, groups.size()).first->second,
                         text(builder.author(*parameters[i].value.get()->node), ": '",
                              parameters[i].variable->name, "'")});
  }
  clipping::Rule rule{.max_norm = sum.max_norm(),
                      .precision = precision,
                      .form_all = settings.form_gradients,
                      .scale = sum.scale()};
  if (work.gather_cost) rule.gather_cost = static_cast<double>(*work.gather_cost);
  return clipping::clip(separation, gradients, counts, rule).sums;
}

// With the batch's size taken to be normal.
double expected_micro_batches(double batch, int64_t slots) {
  double count = 1;
  const double largest = batch + 6 * std::sqrt(batch);
  for (int64_t filled = slots; static_cast<double>(filled) < largest; filled += slots) {
    count += std::erfc((static_cast<double>(filled) + 0.5 - batch) / std::sqrt(2 * batch)) / 2;
  }
  return count;
}

}  // namespace

int64_t best_slots(AttrsView device, const Workload& work, const ModelFacts& model) {
  if (const int64_t given = work.job.privacy->micro_batch)
    return std::clamp(given, kFewestSlots, kMostSlots);
  constexpr int64_t kDefaultGrain = 1 << 14;
  // Memory grows with the slots, so a little time is given for fewer, and those beyond a plain
  // batch's may add only a small share to its memory.
  constexpr double kTolerance = 1.06;
  constexpr double kMostExtra = 0.2;
  const double batch =
      std::min<double>(work.mechanism->expected_batch * work.division.fraction(), 64 * kMostSlots);
  // What a micro-batch costs beyond its samples, in samples.
  const int64_t grain = device.has("grain") ? device.integer("grain") : kDefaultGrain;
  const int64_t products = device.has("product_rate")
                               ? model.sample_multiplications / device.integer("product_rate")
                               : 0;
  const double overhead =
      static_cast<double>(grain + model.parameters) / (model.widest_sample + products);
  // Threads take whole samples.
  const int64_t threads = device.has("threads") ? device.integer("threads") : 1;
  const auto cost = [&](int64_t slots) {
    const int64_t taken = (slots + threads - 1) / threads * threads;
    return (overhead + taken) * expected_micro_batches(batch, slots);
  };

  const int64_t unit = batch < 64 ? 1 : 8;
  const int64_t fewest = std::max(unit, kFewestSlots);
  const double weights_in_samples = static_cast<double>(model.parameters) / model.widest_sample;
  const double extra = kMostExtra * (batch + weights_in_samples / 4);
  int64_t most =
      std::max(fewest, std::min(static_cast<int64_t>(batch + extra), work.mechanism->most_slots));
  // Staying in the cache gains nothing where the weights alone overflow it.
  if (device.has("cache_bytes")) {
    most = std::min(most, std::max(best_chunk(device, model.widest_sample),
                                   static_cast<int64_t>(weights_in_samples)));
  }
  double least = cost(fewest);
  for (int64_t slots = fewest; slots <= most; slots += unit) least = std::min(least, cost(slots));
  int64_t slots = fewest;
  while (cost(slots) > kTolerance * least) slots += unit;
  return slots;
}

void clear_clipped_sums(Graph graph, const Workload& work) {
  for (const auto& [name, variable] : work.variables) {
    if (variable.is_trained()) NoisySum::clear(graph, variable);
  }
}

void draw_epoch(Graph graph, const PoissonSampler& sampler) {
  sampler.build_draw(secret_key(graph, Secret::kSampling), secret_key(graph, Secret::kLayers),
                     job_values(graph).step);
}

model::Authors build_micro_batch(Graph graph, const Workload& work, const PoissonSampler& sampler,
                                 tenon_precision precision, const Tally* tally, Serves serves) {
  const auto [rows, secrets, ends_step] = sampler.ready(graph);
  // The layers are not told of other ranks: nothing of theirs may pass between them.
  model::JobValues job = job_values(graph);
  // The steps made once this micro-batch has ended one, else zero. The update reads this alone, so
  // that the counters need not wait for it.
  const Value ended =
      serves == Serves::kOnlyOne ? job.step + 1 : select(ends_step, job.step + 1, 0);
  sampler.advance(ended);
  // Keys from the seed and the row's number would change for every row after a removed one.
  job.secrets = secrets;
  model::Builder builder(model::Builder::Purpose::kTrain, work.variables, job);
  const Forward batch = forward(builder, work, work.data.train, rows, Augment::kYes);
  const Value counts = cast(less(-1, rows), TENON_F32);
  if (tally != nullptr) {
    const Naming naming(graph, "metrics");
    tally->add(batch, select(counts, less(abs(batch.losses), INFINITY), 0));
  }

  const Naming naming(graph, "clipping and noise");
  const NoisySum noisy(work);
  std::vector<NoisySum::Total> totals;
  for (const Value sum : clipped_sums(work, builder, batch, counts, secrets, noisy, precision)) {
    const model::Variable& variable = *builder.parameters()[totals.size()].variable;
    if (serves == Serves::kOnlyOne) {
      totals.push_back({sum});
      continue;
    }
    NoisySum::keep(totals.emplace_back(NoisySum::plus_earlier(sum, variable)), variable,
                   serves == Serves::kAny ? ended : Value());
  }
  if (serves == Serves::kEarlier) return builder.authors();
  assign(kStepState, maximum(ended, job.step));
  if (serves == Serves::kAny) builder.assign_only_if(ended);
  update_alike(graph, builder, work, noisy.means(totals, ended - 1));
  if (serves == Serves::kAny) require_conditional_update(graph, builder);
  return builder.authors();
}

}  // namespace tenon::training
