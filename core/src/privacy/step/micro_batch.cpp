#include "privacy/step/micro_batch.hpp"

#include <cmath>

#include "compiler/graph/naming.hpp"
#include "privacy/audit/canaries.hpp"
#include "privacy/step/keys.hpp"
#include "privacy/step/noisy_sum.hpp"

namespace tenon::privacy {
namespace {

// The first assignment that a component wrote into the graph itself; null if there is none.
const tenon_node* direct_assignment(Graph graph, const model::Builder& builder) {
  for (const auto& node : graph.get()->nodes) {
    if (node->op == "tenon.assign" && !builder.author(*node).empty()) return node.get();
  }
  return nullptr;
}

// A layer's own state would be a way around the noise. Even a count of calls shows batch sizes.
void require_no_assignment(Graph graph, const model::Builder& builder,
                           const model::Assignments& asked) {
  const auto refuse = [](const std::string& author, std::string_view state) {
    fail(TENON_ERROR_INPUT, author, " cannot be trained privately: it changes '", state,
         "' with each batch, which no noise would cover");
  };
  if (!asked.empty()) refuse(asked[0].author, asked[0].state);
  if (const tenon_node* node = direct_assignment(graph, builder)) {
    refuse(builder.author(*node), node->read_attrs().string("name"));
  }
}

// Such an assignment would also act on the micro-batches whose update is dropped, and so on sums
// that share the step's noise.
void require_deferred_update(Graph graph, const model::Builder& builder) {
  const tenon_node* node = direct_assignment(graph, builder);
  if (node == nullptr) return;
  fail(TENON_ERROR_INPUT, builder.author(*node),
       " cannot be used privately: it emits tenon.assign for '", node->read_attrs().string("name"),
       "' itself. It must declare and assign its states through its scope");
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

// The noisy means are the only way from the samples to the update.
void require_update_from_means(const model::Assignments& next, const Values& means,
                               const Values& samples) {
  std::set<const tenon_node*> seen;
  for (const Value mean : means) seen.insert(mean.get()->node);
  std::set<const tenon_node*> roots;
  for (const Value root : samples) roots.insert(root.get()->node);
  for (const model::Assignment& one : next) {
    for (std::vector<const tenon_node*> waiting{one.value.get()->node}; !waiting.empty();) {
      const tenon_node* node = waiting.back();
      waiting.pop_back();
      if (!seen.insert(node).second) continue;
      require(!roots.contains(node), one.author, " cannot be used privately: it or its schedule ",
              "reads the batch, which no noise would cover");
      for (const tenon_value* input : node->inputs) waiting.push_back(input->node);
    }
  }
}

// Each sample's mean over those of its rows whose weight, [samples, rows], is 1 and not 0.
Value mean_by_sample(Value of_rows, Value weights) {
  const Value kept = select(weights, reshape(of_rows, weights.shape()), 0);
  return reshape(sum(kept, {1}) / maximum(sum(weights, {1}), 1), {weights.dim(0)});
}

// A pass's scores with one entry for each sample, so that a sample adds what a single row would.
model::Forward scores_by_sample(model::Forward pass, Value weights) {
  if (pass.labelled) weights = select(reshape(pass.labelled, weights.shape()), weights, 0);
  for (Value* scores : {&pass.losses, &pass.hits, &pass.factors, &pass.weights, &pass.labelled}) {
    if (*scores) *scores = mean_by_sample(*scores, weights);
  }
  return pass;
}

// By parameter. With `per_layer`, each layer's are clipped together.
std::vector<clipping::Gradient> gradients_of(const model::Builder& builder, Value losses,
                                             Value counts, bool per_layer) {
  const std::vector<model::Parameter>& parameters = builder.parameters();
  const Values sums = differentiate(losses, counts, values_of(parameters));
  std::vector<clipping::Gradient> gradients;
  std::map<const void*, size_t> groups;
  for (size_t i = 0; i < sums.size(); ++i) {
    const void* owner = per_layer ? parameters[i].variable->owner : nullptr;
    gradients.push_back({sums[i], groups.try_emplace(owner, groups.size()).first->second,
                         text(builder.author(*parameters[i].value.get()->node), ": '",
                              parameters[i].variable->name, "'")});
  }
  return gradients;
}

}  // namespace

void require_start_without_data(const model::Batch& batch, const model::Builder& builder) {
  clipping::Separation separation(batch.inputs().dim(0), batch.columns());
  for (const auto& node : batch.inputs().graph().get()->nodes) {
    if (node->op != "tenon.assign" || separation.is_shared(node->inputs[0])) continue;
    fail(TENON_ERROR_INPUT, builder.author(*node),
         " cannot be trained privately: the first value of '", node->read_attrs().string("name"),
         "' comes from the data, which no noise would cover");
  }
}

void clear_clipped_sums(Graph graph, const model::Variables& variables) {
  for (const auto& [name, variable] : variables) {
    if (variable.is_trained()) NoisySum::clear(graph, variable);
  }
}

void draw_epoch(Graph graph, const PoissonSampler& sampler) {
  sampler.build_draw(secret_key(graph, Secret::kSampling), secret_key(graph, Secret::kLayers),
                     model::job_values(graph).step);
}

model::Authors build_micro_batch(Graph graph, const Mechanism& mechanism,
                                 const model::Variables& variables, const PoissonSampler& sampler,
                                 const Training& training, clipping::Rule rule, Serves serves) {
  const auto [rows, is_own, secrets, ends_step, drawn_canaries] = sampler.ready(graph);
  const Canaries canaries(mechanism, variables, drawn_canaries);
  // The layers are not told of other ranks: nothing of theirs may pass between them.
  model::JobValues job = model::job_values(graph);
  // The steps made once this micro-batch has ended one, else zero. The update reads this alone, so
  // that the counters need not wait for it.
  const Value ended =
      serves == Serves::kOnlyOne ? job.step + 1 : select(ends_step, job.step + 1, 0);
  sampler.advance(ended);
  // Keys from the seed and the row's number would change for every row after a removed one.
  job.secrets = secrets;
  const Value has_row = cast(less(-1, rows), TENON_F32);
  job.filled = canaries.also_marked(has_row);
  model::Assignments next;
  model::Builder builder(model::Builder::Purpose::kTrain, variables, job, &next);
  model::Forward forward = training.forward(builder, rows);
  Value losses = forward.losses;
  const Value own = mechanism.settings.rows_per_unit > 1 ? cast(is_own, TENON_F32) : has_row;
  Value counts = own;
  if (mechanism.rows_per_sample() > 1) {
    const Naming averaging(graph, "clipping and noise");
    const Value weights = reshape(own, {sampler.slots(), mechanism.rows_per_sample()});
    losses = mean_by_sample(losses, weights);
    counts = reshape(slice(weights, 1, 0, 1), {sampler.slots()});
    forward = scores_by_sample(forward, weights);
  }
  training.record(forward, select(counts, less(abs(forward.losses), INFINITY), 0));

  const Naming naming(graph, "clipping and noise");
  Values samples = forward.batch.columns();
  samples.insert(samples.end(), {has_row, own, secrets});
  canaries.append_samples(samples);
  clipping::Separation separation(sampler.slots(), samples);
  require_separate(separation, losses, builder);
  require_no_assignment(graph, builder, next);

  const NoisySum noisy(mechanism, variables, canaries.weights());
  rule.max_norm = noisy.max_norm();
  rule.scale = noisy.scale();
  rule.form_all = mechanism.settings.form_gradients;
  std::vector gradients = gradients_of(builder, losses, counts, mechanism.settings.per_layer);
  std::vector<const model::Variable*> summed;
  for (const model::Parameter& one : builder.parameters()) summed.push_back(one.variable);
  canaries.append_gradients(gradients, summed);
  counts = canaries.also_marked(counts);
  std::vector<NoisySum::Total> totals;
  for (const Value sum : clipping::clip(separation, gradients, counts, rule).sums) {
    const model::Variable& variable = *summed[totals.size()];
    if (serves == Serves::kOnlyOne) {
      totals.push_back({sum});
      continue;
    }
    NoisySum::keep(totals.emplace_back(NoisySum::plus_earlier(sum, variable)), variable,
                   serves == Serves::kAny ? ended : Value());
  }
  if (serves == Serves::kEarlier) return builder.authors();

  assign(model::kStepState, maximum(ended, job.step));
  const Values means = noisy.means(totals, ended - 1, training.sum_over_ranks);
  training.update(builder, next, canaries.score(means, next));
  require_update_from_means(next, means, samples);
  const Naming updating(graph, "update");
  if (serves == Serves::kAny) {
    require_deferred_update(graph, builder);
    only_if(next, ended);
  }
  commit(next);
  return builder.authors();
}

}  // namespace tenon::privacy
