#include "events.hpp"

#include <boost/crc.hpp>
#include <cmath>
#include <cstring>
#include <fstream>

#include "../common/protobuf.hpp"
#include "describe.hpp"

namespace tenon::reports {
namespace {

// Field numbers of TensorFlow's messages Event, Summary and Summary.Value.
constexpr int kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5;
constexpr int kValue = 1;
constexpr int kTag = 1, kSimpleValue = 2;
// In a record: after the length, its checksum and the field's tag.
constexpr size_t kTimeOffset = sizeof(uint64_t) + sizeof(uint32_t) + 1;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// With the masked CRC-32C of the TFRecord format.
std::string checksummed(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + bytes_of<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xA282EAD8U);
}

std::string record(double time, const ProtoMessage& fields) {
  const std::string event = ProtoMessage().real64(kWallTime, time).encoded() + fields.encoded();
  return checksummed(bytes_of<uint64_t>(event.size())) + checksummed(event);
}

ProtoMessage scalars(const Epoch& epoch) {
  ProtoMessage summary;
  for (const auto& [name, value, deviation] : epoch.metrics) {
    if (!std::isfinite(value) || name == kMajorityShare) continue;
    const MetricName parts(name);
    const std::string tag = parts.split.empty() ? name : parts.quantity + "/" + parts.split;
    summary.message(
        kValue, ProtoMessage().bytes(kTag, tag).real32(kSimpleValue, static_cast<float>(value)));
  }
  return ProtoMessage().integer(kStep, epoch.number).message(kSummary, summary);
}

// If the run's time is 0, all records get that.
void mend_events(RunReport run) {
  run.append(kEventsFile, "");
  std::vector<ProtoMessage> events{ProtoMessage().bytes(kFileVersion, "brain.Event:2")};
  for (const Epoch& epoch : epochs_of(run.epochs())) events.push_back(scalars(epoch));

  std::ifstream old(text(run->folder, kEventsFile), std::ios::binary);
  size_t kept_bytes = 0;
  std::string missing;
  for (const ProtoMessage& event : events) {
    const std::string fresh = record(run->time, event);
    std::string stored(fresh.size(), '\0');
    if (missing.empty() && old.read(stored.data(), std::ssize(stored))) {
      double written = 0;
      if (run->time != 0) std::memcpy(&written, &stored[kTimeOffset], sizeof(written));
      if (stored == record(written, event)) {
        kept_bytes += stored.size();
        continue;
      }
    }
    missing += fresh;
  }
  run.truncate(kEventsFile, kept_bytes);
  run.append(kEventsFile, missing);
}

}  // namespace

void log_events(RunReport run) {
  if (run->logged_count == 0) return mend_events(run);
  std::string records;
  for (const Epoch& epoch : epochs_of(run.new_epochs())) {
    records += record(run->time, scalars(epoch));
  }
  run.append(kEventsFile, records);
}

}  // namespace tenon::reports
