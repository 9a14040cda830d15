#include "hub/hub.hpp"

#include <array>
#include <fstream>
#include <sstream>

#include "file_names.hpp"
#include "hub/cache.hpp"
#include "hub/listings.hpp"
#include "hub/names.hpp"
#include "hub/repository.hpp"
#include "hub/settings.hpp"

namespace tenon::pretrained {
namespace {

constexpr uint64_t kMaxListedJsonBytes = uint64_t{128} << 20;
constexpr uint64_t kMaxShardBytes = uint64_t{1} << 40;

constexpr std::array kOptionalFiles{kTokenizerFile, kTokenizerConfigFile,  kSpecialTokensFile,
                                    kProcessorFile, kGenerationConfigFile, kSentenceConfigFile};

// The files of one commit: those in the cache, and with a repository also those that it can add.
class CommitFiles {
 public:
  CommitFiles(std::string model, std::string commit, const HubCache& cache,
              const Repository* repository)
      : model_(std::move(model)),
        commit_(std::move(commit)),
        cache_(cache),
        repository_(repository) {}

  // Gives a file that is needed and that only a repository could add, or nothing. The weights come
  // last, so that a download that was cut short never looks complete.
  std::optional<std::string> gather() const {
    if (!provide(kConfigFile)) return kConfigFile;
    for (const char* name : kOptionalFiles) provide(name);
    if (!provide(kTokenizerFile) && provide(kTokenListFile)) provide(kAddedTokensFile);
    if (provide(kModulesFile)) {
      for (const std::string& name : configs_of_modules(read(kModulesFile), origin(kModulesFile))) {
        provide(name);
      }
    }
    return gather_weights();
  }

 private:
  std::optional<std::string> gather_weights() const {
    if (provide(kWeightsFile)) return std::nullopt;
    if (!provide(kIndexFile)) {
      if (repository_ == nullptr) return kWeightsFile;
      refuse_other_weights();
    }
    for (const std::string& shard : shards_in_index(read(kIndexFile), origin(kIndexFile))) {
      if (provide(shard)) continue;
      require(repository_ == nullptr, origin(kIndexFile), " names ", shard, ", which is not there");
      return shard;
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse_other_weights() const {
    for (const char* name : kPickleFiles) {
      require(!cache_.has(commit_, name) && !repository_->find(commit_, name), model_,
              " has its weights only as a pickle (", name,
              "), which Tenon never opens, since a pickle can run code. Save the model as "
              "safetensors with save_pretrained, and give that folder");
    }
    fail(TENON_ERROR_INPUT, model_, " has neither ", kWeightsFile, " nor ", kIndexFile);
  }

  // Whether the file is in the cache afterwards.
  bool provide(const std::string& name) const {
    if (cache_.has(commit_, name)) return true;
    if (repository_ == nullptr || cache_.is_absent(commit_, name)) return false;
    const std::optional<RemoteFile> file = repository_->find(commit_, name);
    if (!file) {
      cache_.set_absent(commit_, name);
      return false;
    }
    cache_.add(commit_, name, file->hash, [&](const std::string& path) {
      repository_->download(
          *file, path,
          name.ends_with(".json") || name == kTokenListFile ? kMaxListedJsonBytes : kMaxShardBytes);
    });
    return true;
  }

  std::string origin(const char* name) const { return text(name, " of ", model_); }

  std::string read(const char* name) const {
    const std::filesystem::path path = cache_.snapshot(commit_) / name;
    require(std::filesystem::file_size(path) <= kMaxListedJsonBytes, origin(name),
            " is over the limit of ", kMaxListedJsonBytes, " bytes");
    std::ostringstream content;
    content << std::ifstream(path, std::ios::binary).rdbuf();
    return content.str();
  }

  std::string model_;
  std::string commit_;
  const HubCache& cache_;
  const Repository* repository_;
};

Snapshot from_hub(const std::string& model, const std::string& revision, const HubCache& cache) {
  const Repository repository(model);
  const std::string commit = is_commit(revision) ? revision : repository.resolve(revision);
  const auto missing = CommitFiles(model, commit, cache, &repository).gather();
  require(!missing, model, " has no ", missing.value_or(""));
  // Only now, so that offline jobs keep the older commit until this one is whole.
  if (commit != revision) cache.set_commit(revision, commit);
  return {cache.snapshot(commit), commit};
}

// `obstacle` is what keeps the hub from serving.
Snapshot from_cache(const std::string& model, const std::string& revision, const HubCache& cache,
                    const Error& obstacle) {
  const std::string commit = is_commit(revision) ? revision : cache.commit_of(revision);
  // The command takes a bare name for a data set's.
  const bool needs_revision = revision != "main" || model.find('/') == model.npos;
  const std::string fetch =
      text("`tenon data fetch ", model, needs_revision ? "@" + revision : "", "`");
  const auto missing = commit.empty() ? "" : CommitFiles(model, commit, cache, nullptr).gather();
  if (missing) {
    fail(obstacle.status(), missing->empty() ? "" : *missing + " of ", model,
         " is not in the cache ", cache.root().string(),
         ", and cannot be downloaded: ", obstacle.what(),
         obstacle.status() == TENON_ERROR_NETWORK
             ? text(". Run ", fetch, " where there is a network.")
             : "");
  }
  // transformers fills the cache without asking for it, and its absence would go unnoticed.
  if (!cache.has(commit, kModulesFile) && !cache.is_absent(commit, kModulesFile)) {
    const std::string warning =
        text("the cache does not say whether ", model, " has a ", kModulesFile,
             ", which would set the pooling of its embeddings; ", fetch, " settles that");
    host->log(TENON_LOG_WARNING, warning.c_str());
  }
  return {cache.snapshot(commit), commit};
}

Snapshot fall_back(const std::string& model, const std::string& revision, const HubCache& cache,
                   const Error& obstacle) {
  Snapshot snapshot = from_cache(model, revision, cache, obstacle);
  const std::string warning =
      text("using the cached ", model, ", which cannot be checked for updates: ", obstacle.what());
  host->log(TENON_LOG_WARNING, warning.c_str());
  return snapshot;
}

}  // namespace

Snapshot locate(const std::string& model, const std::string& revision) {
  if (const size_t at = model.find('@'); at != model.npos) {
    return locate(model.substr(0, at), revision.empty() ? model.substr(at + 1) : revision);
  }
  require(is_hub_name(model), "'", model, "' is not the name of a model on the hub");
  const std::string wanted = revision.empty() ? "main" : revision;
  require(is_plain_path(wanted), "the revision '", revision,
          "' is not a branch, a tag or a commit");
  const HubCache cache(model);
  if (const char* variable = offline_variable()) {
    return from_cache(model, wanted, cache, {TENON_ERROR_NETWORK, text(variable, " forbids that")});
  }
  try {
    return from_hub(model, wanted, cache);
  } catch (const HubUnavailable& error) {
    return fall_back(model, wanted, cache, error);
  } catch (const std::system_error& error) {
    return fall_back(model, wanted, cache, {TENON_ERROR_FAILED, error.what()});
  }
}

}  // namespace tenon::pretrained
