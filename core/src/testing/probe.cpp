// One component, built as a job would build it.
#include "model/builder.hpp"
#include "recipe/resolver.hpp"
#include "registry/context.hpp"
#include "tenon/testing.h"

using namespace tenon;
using model::Builder;

struct tenon_probe {
  tenon_probe(const Registry& registry, const std::string& kind, const std::string& entry) {
    const recipe::Setting table = recipe::parse_value(entry, "the example");
    require(table.kind == recipe::Setting::Kind::kTable, "the entry must be an inline table");
    recipe::Resolver resolver(registry);
    if (kind == "layer") {
      recipe::Setting list = table;
      list.kind = recipe::Setting::Kind::kList;
      list.items = {table};
      layers_ = resolver.layers(&list, {});
    } else if (kind == "loss") {
      loss_ = resolver.typed(table, registry.losses, "loss", "");
    } else if (kind == "metric") {
      metric_ = resolver.typed(table, registry.metrics, "metric", "");
    } else if (kind == "optimizer") {
      optimizer_ = resolver.typed(table, registry.optimizers, "optimizer", "");
    } else {
      require(kind == "schedule",
              "a probe takes a layer, loss, metric, optimizer or schedule, not '", kind, "'");
      schedule_ = resolver.typed(table, registry.schedules, "schedule", "");
    }
  }

  Value emit(const tenon_probe_call& call) {
    require(call.purpose >= TENON_PURPOSE_INITIALIZE && call.purpose <= TENON_PURPOSE_EVALUATE,
            "unknown purpose ", call.purpose);
    const bool initialises = call.purpose == TENON_PURPOSE_INITIALIZE;
    require(initialises != initialised_, "a probe is initialised once, before all else");
    const auto purpose = call.purpose == TENON_PURPOSE_TRAIN ? Builder::Purpose::kTrain
                                                             : Builder::Purpose::kEvaluate;
    const model::JobValues job = job_values(call);
    Builder builder = initialises ? Builder::initialising(variables_, job, false)
                                  : Builder(purpose, variables_, job);
    builder.stand_alone();
    const Value result = build(builder, call);
    if (!std::exchange(initialised_, true)) {
      for (const model::Parameter& one : builder.parameters()) {
        parameters.push_back(one.variable->state());
      }
    }
    return result;
  }

  std::vector<std::string> parameters;

 private:
  int64_t views() const { return loss_ ? loss_->calls.views : 0; }

  model::JobValues job_values(const tenon_probe_call& call) const {
    const Value step = call.step;
    model::require_type(step, TENON_I64, {}, "the step");
    model::JobValues job{full_like(step, 1), step, full_like(step, call.steps_per_epoch),
                         full_like(step, call.total_steps)};
    if (optimizer_ || schedule_) return job;
    const int64_t batch = Value(call.first).dim(0);
    model::require_type(call.rows, TENON_I32, {batch}, "the rows");
    job.rows = call.rows;
    if (views() > 0) {
      require(batch % views() == 0, "the batch must hold ", views(), " views of each sample");
      job.rows = slice(job.rows, 0, 0, batch / views());
    }
    return job;
  }

  Value build(Builder& builder, const tenon_probe_call& call) const {
    if (schedule_) return builder.rate_factor(*schedule_);
    if (optimizer_) return update(builder, call.first, call.second);
    if (call.lengths != nullptr) {
      const Value first = call.first;
      model::require_type(call.lengths, TENON_I32, {first.dim(0)}, "the lengths");
      builder.set_sequence(first, {call.lengths, first.dim(1), call.vocabulary});
    } else if (call.vocabulary > 0 && !loss_ && !metric_) {
      builder.set_sequence(call.first, model::Sequence::of_tokens(call.first, call.vocabulary));
    }
    if (metric_) {
      require(call.second != nullptr, "the metric needs a target");
      Values tables;
      for (const bool kept : {false, true}) {
        if ((kept ? metric_->calls.keep : metric_->calls.build) == nullptr) continue;
        tables.push_back(builder.statistics(*metric_, call.first, call.second, kept));
      }
      return tables.size() == 1 ? tables[0] : concat(tables, 1);
    }
    if (loss_) {
      require(views() > 0 || call.second != nullptr, "the loss needs a target");
      builder.set_views(views());
      if (views() == 0) builder.loss_weights(*loss_, call.first, call.second);
      return builder.losses(*loss_, call.first, views() > 0 ? nullptr : call.second);
    }
    return builder.layers(layers_, call.first);
  }

  Value update(Builder& builder, Value parameter, Value gradient) const {
    const auto& use = *optimizer_;
    model::require_type(parameter, TENON_F32, parameter.shape(), "the parameter");
    model::require_type(gradient, TENON_F32, parameter.shape(), "the gradient");
    const Value rate =
        constant(parameter.graph(), TENON_F32, {}, AttrsView(&use.options).real("lr"));
    tenon_value* updated = nullptr;
    builder.in_scope(use, use.path, use.title, [&](tenon_scope* scope) {
      call_plugin("it", [&] {
        return use.calls.update(use.self.get(), scope, &use.options, parameter.get(),
                                gradient.get(), rate.get(), &updated);
      });
      model::require_type(updated, TENON_F32, parameter.shape(), "its result");
    });
    return updated;
  }

  std::vector<recipe::LayerUse> layers_;
  std::optional<recipe::UseOf<tenon_loss>> loss_;
  std::optional<recipe::MetricUse> metric_;
  std::optional<recipe::UseOf<tenon_optimizer>> optimizer_;
  std::optional<recipe::UseOf<tenon_schedule>> schedule_;
  model::Variables variables_;
  bool initialised_ = false;
};

tenon_status tenon_probe_create(tenon_context* context, const char* kind, const char* entry,
                                tenon_probe** probe) {
  return guard([&] {
    tenon_probe*& result = non_null(probe, "the place for the probe");
    result = new tenon_probe(registry_of(context), &non_null(kind, "the kind"),
                             &non_null(entry, "the entry"));
  });
}

void tenon_probe_destroy(tenon_probe* probe) { delete probe; }

tenon_status tenon_probe_emit(tenon_probe* probe, const tenon_probe_call* call,
                              tenon_value** result) {
  return guard([&] {
    tenon_value*& place = non_null(result, "the place for the result");
    place = non_null(probe, "the probe").emit(copy_sized(call, "the call")).get();
  });
}

const char* tenon_probe_parameter(const tenon_probe* probe, size_t index) {
  const bool exists = probe != nullptr && index < probe->parameters.size();
  return exists ? probe->parameters[index].c_str() : nullptr;
}
