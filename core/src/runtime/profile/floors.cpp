#include "runtime/profile/floors.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tenon::profile {

Floor::Floor(const KernelRecord& kernel, const Ceilings& ceilings)
    : seconds(ceilings.launch_seconds) {
  const double memory = ceilings.memory_seconds(kernel.bytes());
  const double products = ceilings.product_seconds(kernel.multiply_adds());
  if (std::max(memory, products) > seconds) {
    seconds = std::max(memory, products);
    bound = memory > products ? "memory" : "products";
  }
  // So that parts with no work at all still have shares.
  constexpr double kLeastSeconds = 1e-15;
  double total = 0;
  for (const Part& part : kernel.parts) {
    total += shares.emplace_back(
        std::max({memory * part.bytes / std::max(kernel.bytes(), 1.0),
                  ceilings.product_seconds(part.multiply_adds), kLeastSeconds}));
  }
  for (double& share : shares) share /= total;
}

size_t Floor::largest_part() const { return std::ranges::max_element(shares) - shares.begin(); }

Json describe_kernel(const KernelRecord& kernel, const Floor& floor) {
  const Part& part = kernel.parts[floor.largest_part()];
  return {{"op", part.op},
          {"method", kernel.method},
          {"shapes", part.shapes},
          {"layer", part.layer},
          {"backward", part.backward},
          {"nodes", kernel.parts.size()},
          {"bytes", static_cast<uint64_t>(kernel.bytes())},
          {"multiply_adds", static_cast<uint64_t>(kernel.multiply_adds())},
          {"bound", floor.bound}};
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tenon::profile
