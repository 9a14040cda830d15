#include "training/folder/checkpoint.hpp"

#include <sodium.h>

#include <array>
#include <cstring>

#include "base/file.hpp"
#include "base/run_files/records.hpp"

namespace tenon::runs {
namespace {

constexpr std::array<char, 8> kMagic{'T', 'E', 'N', 'O', 'N', 'C', 'K', 'P'};
constexpr uint64_t kCheckpointVersion = 1;
constexpr uint64_t kMaxHeaderBytes = uint64_t{512} << 20;
constexpr size_t kChecksumBytes = 32;

struct Prefix {
  std::array<char, 8> magic = kMagic;
  uint64_t version = kCheckpointVersion;
  uint64_t header_bytes = 0;
  uint64_t body_bytes = 0;
};

std::string checksum(const std::vector<std::string_view>& parts) {
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  crypto_generichash_state state;
  crypto_generichash_init(&state, nullptr, 0, kChecksumBytes);
  for (const std::string_view part : parts) {
    crypto_generichash_update(&state, reinterpret_cast<const uint8_t*>(part.data()), part.size());
  }
  std::string digest(kChecksumBytes, '\0');
  crypto_generichash_final(&state, reinterpret_cast<uint8_t*>(digest.data()), digest.size());
  return digest;
}

Prefix parse_prefix(std::string_view start, uint64_t file_bytes, const std::string& name) {
  Prefix prefix;
  require(file_bytes >= sizeof(prefix) + kChecksumBytes, name, " is too short to be a checkpoint");
  std::memcpy(&prefix, start.data(), sizeof(prefix));
  require(prefix.magic == kMagic, name, " is not a Tenon checkpoint");
  require_version(prefix.version, kCheckpointVersion, name);
  require(prefix.header_bytes <= kMaxHeaderBytes, name, ": its header claims ", prefix.header_bytes,
          " bytes, and the limit is ", kMaxHeaderBytes >> 20, " MiB");
  const uint64_t rest = file_bytes - sizeof(prefix) - kChecksumBytes;
  require(prefix.header_bytes <= rest && prefix.body_bytes == rest - prefix.header_bytes, name,
          " is truncated or damaged: it has ", rest, " bytes of content, but claims ",
          prefix.header_bytes, " of header and ", prefix.body_bytes, " of states");
  return prefix;
}

Checkpoint parse_content(const Record& header, std::string_view body, const std::string& name) {
  const auto take = [&](const Record& size) {
    const auto bytes = static_cast<size_t>(count_of(size));
    require(bytes <= body.size(), name, " is damaged: a state claims ", bytes, " bytes, and only ",
            body.size(), " are left");
    return std::string(std::exchange(body, body.substr(bytes)).substr(0, bytes));
  };
  Checkpoint checkpoint;
  header.at("settings").get_to(checkpoint.settings);
  header.at("data_hash").get_to(checkpoint.data_hash);
  checkpoint.frozen_hash = header.value("frozen_hash", "");
  checkpoint.history = parse_history(header.at("history"));
  checkpoint.ledger = parse_phases(header.at("ledger"));
  for (const auto& [state, size] : header.at("states").items()) {
    checkpoint.states[state] = take(size);
  }
  checkpoint.best_weights = take(header.at("best_weights"));
  return checkpoint;
}

}  // namespace

void write_checkpoint(const std::string& path, const Checkpoint& checkpoint) {
  Record header{{"settings", checkpoint.settings},
                {"data_hash", checkpoint.data_hash},
                {"history", describe_history(checkpoint.history)},
                {"ledger", describe_phases(checkpoint.ledger)},
                {"states", Record::object()},
                {"best_weights", checkpoint.best_weights.size()}};
  if (!checkpoint.frozen_hash.empty()) header["frozen_hash"] = checkpoint.frozen_hash;
  std::vector<std::string_view> parts(2);
  Prefix prefix{.body_bytes = checkpoint.best_weights.size()};
  for (const auto& [name, bytes] : checkpoint.states) {
    header["states"][name] = bytes.size();
    parts.emplace_back(bytes);
    prefix.body_bytes += bytes.size();
  }
  parts.emplace_back(checkpoint.best_weights);
  const std::string description = header.dump();
  prefix.header_bytes = description.size();
  if (prefix.header_bytes > kMaxHeaderBytes) {
    fail(TENON_ERROR_FAILED, "cannot write ", path, ": the run's history is over the limit of ",
         kMaxHeaderBytes >> 20, " MiB");
  }
  parts[0] = {reinterpret_cast<const char*>(&prefix), sizeof(prefix)};
  parts[1] = description;
  const std::string digest = checksum(parts);
  parts.emplace_back(digest);
  files::write_atomically(
      path, parts, true,
      checkpoint.ledger.empty() ? files::Readers::kByUmask : files::Readers::kOwnerOnly);
}

Checkpoint read_checkpoint(const std::string& path) {
  const files::InputFile file(path);
  parse_prefix(file.read(0, std::min(file.size(), sizeof(Prefix))), file.size(), path);
  return parse_checkpoint(file.read(0, file.size()), path);
}

Checkpoint parse_checkpoint(std::string_view bytes, const std::string& name) {
  const Prefix prefix = parse_prefix(bytes, bytes.size(), name);
  const std::string_view content = bytes.substr(0, bytes.size() - kChecksumBytes);
  Checkpoint checkpoint;
  read_record(content.substr(sizeof(prefix), prefix.header_bytes), name, [&](const Record& header) {
    checkpoint = parse_content(header, content.substr(sizeof(prefix) + prefix.header_bytes), name);
  });
  // Last, because anyone can make a checksum: the parsing above must not lean on it.
  require(bytes.ends_with(checksum({content})), name,
          " is damaged: its checksum does not match its content");
  return checkpoint;
}

}  // namespace tenon::runs
