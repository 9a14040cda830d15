#include "runtime/ranks/team.hpp"

#include "registry/shield.hpp"
#include "runtime/ranks/launcher.hpp"

namespace tenon::ranks {
namespace {

std::vector<Member> gather_members(const tenon_device& device, const std::string& machine) {
  const AttrsView facts(&device.facts);
  const auto fact = [&](const char* name) { return facts.has(name) ? facts.string(name) : ""; };
  const int64_t threads = facts.has("threads") ? facts.integer("threads") : 0;
  std::vector<Member> members(world().count());
  const auto gather = [&]<class Field>(Field Member::* field, const Field& own) {
    const std::vector<Field> all = world().gather(own);
    for (size_t rank = 0; rank < all.size(); ++rank) members[rank].*field = all[rank];
  };
  gather(&Member::machine, machine);
  gather(&Member::backend, device.backend);
  gather(&Member::id, fact("id"));
  gather(&Member::name, fact("name"));
  gather(&Member::uuid, fact("uuid"));
  gather(&Member::card, fact("card"));
  gather(&Member::threads, threads);
  gather(&Member::kind,
         text(device.backend, "/", fact("name"), "/", fact("instruction_set"), "/", threads));
  return members;
}

}  // namespace

bool Member::shares_device_with(const Member& other) const {
  return machine == other.machine && backend == other.backend &&
         (uuid.empty() ? id == other.id : uuid == other.uuid);
}

Team::Team(const tenon_device& device, const std::string& machine)
    : members_(gather_members(device, machine)), collectives_(world().name()) {
  choose_link(device);
}

Team::~Team() {
  if (link_.close != nullptr) clean_up([&] { link_.close(link_.self); });
}

bool Team::is_mixed() const {
  return std::ranges::count(members_, members_[0].kind, &Member::kind) < std::ssize(members_);
}

int64_t Team::sharers() const {
  return std::ranges::count_if(members_, [&](const Member& other) {
    return other.shares_device_with(members_[world().rank()]);
  });
}

std::byte* Team::staging(size_t bytes) const {
  if (staging_.size() < bytes) staging_.resize(bytes);
  return staging_.data();
}

std::string Team::obstacle(const Offering<tenon_collectives>& offering) const {
  for (size_t rank = 0; rank < members_.size(); ++rank) {
    if (members_[rank].backend != offering.table.backend) {
      return text("it links ", offering.table.backend, " devices, and rank ", rank, " is on ",
                  members_[rank].id);
    }
    for (size_t other = 0; other < rank; ++other) {
      const Member& own = members_[rank];
      if (own.shares_device_with(members_[other])) {
        return text("ranks ", other, " and ", rank, " share a device");
      }
      if (!own.card.empty() && own.card == members_[other].card &&
          own.machine == members_[other].machine) {
        return text("ranks ", other, " and ", rank, " are on slices of one card");
      }
    }
  }
  return "";
}

void Team::choose_link(const tenon_device& device) {
  std::string wanted = wanted_collectives();
  world().broadcast(wanted);
  if (wanted == collectives_) return;
  std::string known = collectives_;
  for (const auto& [name, offering] : world().offerings()) {
    if (offering.table.open_link == nullptr) continue;
    known += ", " + name;
    if (!wanted.empty() && name != wanted) continue;
    std::string reason = obstacle(offering);
    if (reason.empty()) {
      auto link = sized<tenon_link>();
      const tenon_status status = offering.table.open_link(offering.self.get(), &world().calls(),
                                                           device.calls.stream, &link);
      if (status == TENON_OK) {
        link_ = link;
        collectives_ = name;
        return;
      }
      if (status != TENON_ERROR_UNAVAILABLE) check(status);
      reason = host->last_error();
      if (wanted.empty()) {
        host->log(
            TENON_LOG_WARNING,
            text("tensors go through the host, since ", name, " is unavailable: ", reason).c_str());
      }
    }
    if (!wanted.empty()) fail(TENON_ERROR_UNAVAILABLE, name, " is unavailable: ", reason);
  }
  const bool are_accelerators = device.calls.replay != nullptr && !is_mixed() && sharers() == 1;
  if (wanted.empty() && known == collectives_ && are_accelerators && members_.size() > 1) {
    host->log(TENON_LOG_WARNING,
              "tensors go through the host, since this build has no plugin that links devices");
  }
  require(wanted.empty(), "TENON_COLLECTIVES is '", wanted, "', but there are only ", known,
          " and none");
}

}  // namespace tenon::ranks
