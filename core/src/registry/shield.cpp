#include "registry/shield.hpp"

namespace tenon {
namespace {

template <class Table>
constexpr const char* kOwner = "the device";
template <>
constexpr const char* kOwner<tenon_world> = "the world";
template <>
constexpr const char* kOwner<tenon_table> = "the data source";

// A shielded table's `self` is the plugin's own table.
template <class Table>
const Table& inner(void* self) {
  return *static_cast<const Table*>(self);
}

template <auto Member, class Table, class Result, class... Arguments>
void forward(Table& table, Result (*callback)(void*, Arguments...)) {
  if (callback == nullptr) return;
  table.*Member = [](void* self, Arguments... arguments) {
    const auto call = [&] {
      return (inner<Table>(self).*Member)(inner<Table>(self).self, arguments...);
    };
    if constexpr (std::is_void_v<Result>) {
      clean_up(call);
    } else {
      return guard([&] { call_plugin(kOwner<Table>, call); });
    }
  };
}

template <auto... Members, class Table>
Table shield(Table table) {
  if (table.close == nullptr) return table;  // which its caller refuses
  table.self = new Table(table);
  (forward<Members>(table, table.*Members), ...);
  table.close = [](void* self) {
    const std::unique_ptr<Table> own(static_cast<Table*>(self));
    clean_up([&] { own->close(own->self); });
  };
  return table;
}

using Calls = tenon_device_interface;

template <auto Member>
tenon_status get_memory(void* self, size_t bytes, void** memory) {
  return guard([&] {
    const Calls& own = inner<Calls>(self);
    call_plugin(kOwner<Calls>, [&] { return (own.*Member)(own.self, bytes, memory); });
    if (*memory == nullptr) fail(TENON_ERROR_FAILED, "the device gave neither memory nor an error");
  });
}

}  // namespace

tenon_device_interface shielded(const tenon_device_interface& device) {
  static_assert(offsetof(Calls, searcher) + sizeof(void*) == sizeof(Calls),
                "list the new callback");
  Calls calls = shield<&Calls::free_bytes, &Calls::deallocate, &Calls::upload, &Calls::download,
                       &Calls::copy, &Calls::wait, &Calls::prepare, &Calls::claim,
                       &Calls::finish_preparing, &Calls::begin_recording, &Calls::end_recording,
                       &Calls::replay, &Calls::release_recording, &Calls::mark_busy,
                       &Calls::busy_seconds, &Calls::upload_staged, &Calls::stamp>(device);
  if (calls.allocate != nullptr) calls.allocate = get_memory<&Calls::allocate>;
  if (calls.stage != nullptr) calls.stage = get_memory<&Calls::stage>;
  // It has no status. Its exception ends the compilation that asked.
  if (calls.supports != nullptr) {
    calls.supports = [](void* self, const tenon_node* node, tenon_precision precision) {
      return inner<Calls>(self).supports(inner<Calls>(self).self, node, precision);
    };
  }
  return calls;
}

tenon_world shielded(const tenon_world& world) {
  static_assert(offsetof(tenon_world, abort) + sizeof(void*) == sizeof(world),
                "list the new callback");
  return shield<&tenon_world::sum, &tenon_world::broadcast, &tenon_world::gather,
                &tenon_world::leave, &tenon_world::abort>(world);
}

tenon_table shielded(const tenon_table& table) {
  static_assert(offsetof(tenon_table, lines) + sizeof(void*) == sizeof(table),
                "list the new callback");
  return shield<&tenon_table::read>(table);
}

}  // namespace tenon
