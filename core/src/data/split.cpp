#include "data/split.hpp"

namespace tenon {
namespace {

template <class Pointer>
std::vector<Pointer> columns_of(auto& split) {
  std::vector<Pointer> all{&split.inputs, &split.targets};
  for (auto& column : split.extras) all.push_back(&column);
  std::erase_if(all, [](Pointer column) { return column->dtype == 0; });
  return all;
}

}  // namespace

std::vector<const Column*> Split::columns() const { return columns_of<const Column*>(*this); }
std::vector<Column*> Split::columns() { return columns_of<Column*>(*this); }

const Column* Split::find(std::string_view column) const {
  const std::vector all = columns();
  const auto found = std::ranges::find(all, column, &Column::name);
  return found != all.end() ? *found : nullptr;
}

int64_t Split::bytes() const {
  int64_t total = 0;
  for (const Column* column : columns()) total += column->bytes();
  return total;
}

std::string Split::state_of(const Column& column) const {
  const bool is_extra = column.name != kInputs && column.name != kTargets;
  return text(name, is_extra ? "/column/" : "/", column.name);
}

Split Split::subset(std::string new_name, std::vector<int32_t> rows) const {
  Split part{std::move(new_name), inputs, targets, extras};
  for (size_t i = 0; i < rows.size() && !row_names.empty(); ++i) {
    part.row_names.push_back(row_names[rows[i]]);
  }
  const auto indices = std::make_shared<const std::vector<int32_t>>(std::move(rows));
  const auto narrow = [&](Column* column) {
    column->indices = indices;
    column->shape[0] = std::ssize(*indices);
  };
  std::ranges::for_each(part.columns(), narrow);
  if (!units) return part;
  part.unit_ids = unit_ids;
  narrow(&part.unit_ids);
  part.units = std::make_shared<const Units>(part.unit_ids);
  return part;
}

}  // namespace tenon
