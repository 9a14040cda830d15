// The job's ranks, as the host reaches them. Every rank makes the same calls in the same order.
#pragma once

#include "registry/context.hpp"

namespace tenon::ranks {

// Until it is joined it has one rank, and each call gives back what it got.
class World {
 public:
  World() = default;
  World(Offerings<tenon_collectives> offerings, const std::string& name);

  bool is_joined() const { return !name_.empty(); }
  // These outlive the context that loaded them.
  const Offerings<tenon_collectives>& offerings() const { return offerings_; }
  const std::string& name() const { return name_; }
  const tenon_world& calls() const { return calls_; }
  int32_t rank() const { return calls_.rank; }
  int32_t count() const { return calls_.count; }
  bool is_first() const { return rank() == 0; }

  void sum(void* values, int64_t count, tenon_dtype dtype) const;
  void broadcast(void* memory, size_t bytes, int32_t from = 0) const;
  void broadcast(std::string& bytes) const;

  template <class T>
    requires std::is_trivially_copyable_v<T>
  T from_first(T value) const {
    broadcast(&value, sizeof(value));
    return value;
  }

  // By rank.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> gather(const T& own) const {
    std::vector<T> all(count(), own);
    if (is_joined()) check(calls_.gather(calls_.self, &own, sizeof(T), all.data()));
    return all;
  }
  std::vector<std::string> gather(const std::string& own) const;

  bool any(bool own) const { return std::ranges::max(gather<int32_t>(own ? 1 : 0)) != 0; }
  double total(double own) const;

 private:
  std::string name_;
  Offerings<tenon_collectives> offerings_;
  tenon_world calls_{.size = sizeof(tenon_world), .self = nullptr, .rank = 0, .count = 1};
};

// The process's own.
const World& world();
void join(tenon_context& context);

}  // namespace tenon::ranks
