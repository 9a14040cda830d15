#include "base/attrs.hpp"

#include "base/abi.hpp"

namespace tenon {
namespace {

template <class T>
const T* find(const tenon_attrs* attrs, const char* name) {
  if (attrs == nullptr || name == nullptr) return nullptr;
  const auto entry = attrs->entries.find(std::string_view(name));
  return entry == attrs->entries.end() ? nullptr : std::get_if<T>(&entry->second);
}

template <class T>
const T* get_list(const tenon_attrs* attrs, const char* name, size_t* count) {
  static constexpr T kPlaceholder{};  // an empty list is present, so it may not be null
  const auto* list = find<std::vector<T>>(attrs, name);
  if (count != nullptr) *count = list == nullptr ? 0 : list->size();
  if (list == nullptr) return nullptr;
  return list->empty() ? &kPlaceholder : list->data();
}

tenon_attrs::Entry& slot(tenon_attrs* attrs, const char* name) {
  return non_null(attrs, "the attributes").entries[&non_null(name, "an attribute's name")];
}

template <class T>
tenon_status set_list(tenon_attrs* attrs, const char* name, const T* values, size_t count) {
  return guard([&] {
    require(values != nullptr || count == 0, "an attribute's values are null");
    slot(attrs, name) = std::vector<T>(values, values + count);
  });
}

tenon_status set_texts(tenon_attrs* attrs, const char* name, const char* const* texts,
                       size_t count) {
  return guard([&] {
    require(count == 0 || (texts != nullptr && std::count(texts, texts + count, nullptr) == 0),
            "an attribute's texts are null");
    slot(attrs, name) = std::vector<std::string>(texts, texts + count);
  });
}

}  // namespace

void lend_attrs(tenon_host& table) {
  table.attrs_create = [](tenon_attrs** attrs) {
    return guard([&] {
      tenon_attrs*& result = non_null(attrs, "the result");
      result = new tenon_attrs;
    });
  };
  table.attrs_destroy = [](tenon_attrs* attrs) { delete attrs; };
  table.attrs_set_ints = set_list<int64_t>;
  table.attrs_set_reals = set_list<double>;
  table.attrs_set_text = [](tenon_attrs* attrs, const char* name, const char* value) {
    return guard([&] { slot(attrs, name) = std::string(&non_null(value, "an attribute's text")); });
  };
  table.attrs_ints = get_list<int64_t>;
  table.attrs_reals = get_list<double>;
  table.attrs_text = [](const tenon_attrs* attrs, const char* name) {
    const auto* value = find<std::string>(attrs, name);
    return value == nullptr ? nullptr : value->c_str();
  };
  table.attrs_set_texts = set_texts;
  table.attrs_text_count = [](const tenon_attrs* attrs, const char* name) -> int64_t {
    const auto* list = find<std::vector<std::string>>(attrs, name);
    return list == nullptr ? -1 : std::ssize(*list);
  };
  table.attrs_text_at = [](const tenon_attrs* attrs, const char* name, size_t index) {
    const auto* list = find<std::vector<std::string>>(attrs, name);
    return list == nullptr || index >= list->size() ? nullptr : (*list)[index].c_str();
  };
}

}  // namespace tenon
