// The CPU backend under the name "leaky". It is sound, but for the one fault that FAULT names.
#include <cmath>
#include <random>

#include "support/cpu_backend.hpp"

namespace tenon {
namespace {

tenon_device_interface sound;

bool has(std::string_view fault) {
  const char* named = std::getenv("FAULT");
  return named != nullptr && named == fault;
}

// A step's only square roots are its samples' norms, unless the model or the optimizer has some.
tenon_status prepare_with_wrong_norms(void* self, const tenon_task* task, tenon_kernel* kernel) {
  for (const tenon_node* node : std::span(task->nodes, task->node_count)) {
    const tenon_loop* loop = host->node_loop(node);
    if (loop == nullptr) continue;
    for (const tenon_instruction* one : std::span(loop->instructions, loop->instruction_count)) {
      if (one->opcode != TENON_LOOP_SQRT) continue;
      *const_cast<tenon_instruction*>(one) = {.size = one->size,
                                              .opcode = TENON_LOOP_CONSTANT,
                                              .dtype = TENON_F32,
                                              .operands = {-1, -1, -1},
                                              .real = has("no_clip")      ? 0
                                                      : has("loose_clip") ? 800
                                                                          : 1e30};
    }
  }
  return sound.prepare(self, task, kernel);
}

// Replaces the noise's alias table by one whose columns all give their alias.
tenon_status upload_narrow_table(void* self, void* memory, const void* from, size_t bytes) {
  std::vector<uint32_t> table(TENON_DISCRETE_SIZE - TENON_DISCRETE_ENTRIES);
  if (bytes != std::span(table).size_bytes()) return sound.upload(self, memory, from, bytes);
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed): any noise will do
  std::normal_distribution<double> draw(0, 126 * (has("tenth_of_noise") ? 0.1 : 0.9));
  for (int column = 0; column < TENON_DISCRETE_COLUMNS; column += 2) {
    const auto value = static_cast<int32_t>(std::lround(draw(random)));
    table[column] = TENON_DISCRETE_COLUMNS / 2 + value;
    table[column + 1] = TENON_DISCRETE_COLUMNS / 2 - value;
  }
  return sound.upload(self, memory, table.data(), bytes);
}

tenon_status open_device(void*, int32_t index, int32_t threads, tenon_device_interface* device) {
  const auto& [cpu, self] = test::cpu_backend();
  const tenon_status status = cpu.open_device(self, index, threads, device);
  sound = *device;
  if (has("no_clip") || has("loose_clip") || has("no_signal")) {
    device->prepare = prepare_with_wrong_norms;
  }
  if (has("tenth_of_noise") || has("less_noise")) device->upload = upload_narrow_table;
  return status;
}

void offer(const Registrar& registrar) {
  auto table = sized<tenon_backend>();
  table.priority = -1;
  table.count_devices = [](void*, int32_t* count) {
    return test::cpu_backend().table.count_devices(test::cpu_backend().self, count);
  };
  table.describe_device = [](void*, int32_t index, tenon_attrs* facts) {
    return test::cpu_backend().table.describe_device(test::cpu_backend().self, index, facts);
  };
  table.open_device = open_device;
  registrar.add(host->register_backend, {"leaky", "The CPU, with a fault"}, 0, table);
}

}  // namespace
}  // namespace tenon

TENON_PLUGIN("leaky", "0", tenon::offer)
