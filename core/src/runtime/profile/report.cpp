// A profile's times added up by program, layer, op and kernel.
#include <nlohmann/json.hpp>

#include "runtime/precision.hpp"
#include "runtime/profile/floors.hpp"
#include "runtime/profile/profile.hpp"

namespace tenon::profile {
namespace {

struct Row {
  Json names;
  size_t position;
  int64_t calls = 0;
  double seconds = 0;
  double floor_seconds = 0;
  const void* last_caller = nullptr;

  // A caller's parts come one after another, and count as one call.
  void add(const void* caller, int64_t runs, double each, double floor) {
    if (std::exchange(last_caller, caller) != caller) calls += runs;
    seconds += static_cast<double>(runs) * each;
    floor_seconds += static_cast<double>(runs) * floor;
  }
};

class Table {
 public:
  Row& row(const Json& names, size_t position = 0) {
    const auto [found, is_new] = numbers_.try_emplace(dump(names), rows_.size());
    if (is_new) rows_.push_back({names, position});
    return rows_[found->second];
  }

  template <class Key>
  Json describe(double all_seconds, const Key& sort_key) {
    std::ranges::stable_sort(rows_, {}, sort_key);
    Json list = Json::array();
    for (const Row& row : rows_) {
      // NaN and infinity become null.
      list.emplace_back(row.names).update({{"calls", row.calls},
                                           {"seconds", row.seconds},
                                           {"share", row.seconds / all_seconds},
                                           {"floor_seconds", row.floor_seconds},
                                           {"over_floor", row.seconds / row.floor_seconds}});
    }
    return list;
  }

 private:
  std::vector<Row> rows_;
  std::map<std::string, size_t> numbers_;
};

class Report {
 public:
  void add(const ProgramRecord& program, const Ceilings& ceilings) {
    const Json step = program.step.empty() ? Json() : Json(program.step);
    for (size_t index = 0; index < program.kernels.size(); ++index) {
      const KernelRecord& kernel = program.kernels[index];
      const Floor floor(kernel, ceilings);
      const double seconds = program.kernel_seconds(index);
      const auto add_to = [&](Row& row, const void* caller, double share = 1) {
        row.add(caller, program.runs, share * seconds, share * floor.seconds);
      };
      add_to(all_, &program);
      add_to(programs_.row({{"name", program.name}, {"step", step}}), &program);
      Json names{{"program", program.name}, {"index", index}};
      names.update(describe_kernel(kernel, floor));
      add_to(kernels_.row(names), &kernel);
      for (size_t i = 0; i < kernel.parts.size(); ++i) {
        const Part& part = kernel.parts[i];
        add_to(ops_.row({{"op", part.op}, {"method", kernel.method}}), &kernel, floor.shares[i]);
        if (step.is_null()) continue;
        const Json layer{
            {"step", step}, {"name", part.layer}, {"type", part.type}, {"backward", part.backward}};
        add_to(layers_.row(layer, part.position), &kernel, floor.shares[i]);
      }
    }
  }

  Json describe() {
    const auto slowest_first = [](const Row& row) { return -row.seconds; };
    const auto in_model_order = [](const Row& row) {
      return std::tuple(row.names.at("step"), row.position, row.names.at("backward"));
    };
    return {{"seconds", all_.seconds},
            {"floor_seconds", all_.floor_seconds},
            {"programs", programs_.describe(all_.seconds, slowest_first)},
            {"layers", layers_.describe(all_.seconds, in_model_order)},
            {"ops", ops_.describe(all_.seconds, slowest_first)},
            {"kernels", kernels_.describe(all_.seconds, slowest_first)}};
  }

 private:
  Row all_{{}, 0};
  Table programs_;
  Table layers_;
  Table ops_;
  Table kernels_;
};

Json describe_ceilings(const Target& target) {
  Json bandwidths = Json::array();
  for (const auto& [bytes, rate] : target.ceilings.bytes_per_second) {
    bandwidths.push_back({{"bytes", static_cast<uint64_t>(bytes)}, {"bytes_per_second", rate}});
  }
  return {{"device", target.id},
          {"precision", kPrecisionNames.at(target.options.precision)},
          {"launch_seconds", target.ceilings.launch_seconds},
          {"multiply_adds_per_second", target.ceilings.multiply_adds_per_second},
          {"bandwidths", bandwidths}};
}

}  // namespace

std::string report_json(const Profile& profile) {
  Report report;
  for (const auto& [record, target] : profile.programs) report.add(*record, target->ceilings);
  Json described = report.describe();
  described["ceilings"] = Json::array();
  for (const Target& target : profile.targets) {
    described["ceilings"].push_back(describe_ceilings(target));
  }
  return dump(described);
}

}  // namespace tenon::profile
