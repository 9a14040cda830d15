#include "arrays/bundle.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "modules.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

bool is_named_as_safetensors(const std::string& path) {
  return fold_name(path).ends_with(".safetensors");
}

void unzip(const std::string& path, std::string_view file, Discretion discretion,
           const std::function<ZipMember*(const std::string&)>& place) {
  const auto read = decoders().unzip;
  try {
    read(file, place);
  } catch (const std::runtime_error& error) {
    fail(TENON_ERROR_INPUT, path, ": cannot read it as a .npz file: ",
         discretion.either(error.what(), "it is damaged, too large, or no zip archive"));
  }
}

std::unique_ptr<NpyFile> open_member(const std::string& path, const std::string& name,
                                     const std::shared_ptr<const MappedFile>& archive,
                                     Discretion discretion) {
  const auto member = std::make_shared<ZipMember>();
  unzip(path, archive->bytes(), discretion, [wanted = name + ".npy", &member](const auto& found) {
    return found == wanted ? member.get() : nullptr;
  });
  std::shared_ptr<const void> owner = archive;
  if (member->unpacked) owner = member;
  return std::make_unique<NpyFile>(text(path, " (", name, ")"), member->bytes, owner, discretion,
                                   member->unpacked ? nullptr : archive);
}

}  // namespace

bool is_named_as_bundle(const std::string& path) {
  return fold_name(path).ends_with(".npz") || is_named_as_safetensors(path);
}

Bundle open_bundle(const std::string& path, Discretion discretion) {
  if (is_named_as_safetensors(path)) return open_safetensors(path, discretion);
  const auto archive = std::make_shared<const MappedFile>(path);
  Bundle bundle;
  unzip(path, archive->bytes(), discretion, [&](const std::string& member) {
    if (!member.ends_with(".npy")) return nullptr;
    const std::string name = member.substr(0, member.size() - 4);
    bundle[name] = std::bind_front(open_member, path, name, archive, discretion);
    return nullptr;
  });
  return bundle;
}

std::string list_names(const Bundle& bundle) {
  constexpr size_t kShown = 8;
  std::vector<std::string> names;
  for (const std::string& name : bundle | std::views::keys | std::views::take(kShown)) {
    names.push_back(excerpt(name));
  }
  if (bundle.size() > kShown) names.push_back(text("and ", bundle.size() - kShown, " more"));
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace tenon::data
