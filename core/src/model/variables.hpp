// What components keep on the device from one program to the next.
#pragma once

#include <map>

#include "tenon/base.hpp"

namespace tenon::model {

struct Variable {
  std::string name;  // as in a weights file
  tenon_variable_role role = 0;
  tenon_dtype dtype = 0;
  Shape shape;
  Shape file_axes;
  const void* owner = nullptr;
  size_t position = 0;  // among all variables, in the order of their first declarations
  bool frozen = false;
  // It holds an average, for evaluation and for files. Training works on an unaveraged copy.
  bool averaged = false;
  bool skipped = false;  // it starts from its initial value, though a file has the others'
  // It is frozen and comes from a file, so no checkpoint needs a copy of it.
  bool is_constant = false;
  bool is_narrow = false;  // a constant that the device keeps as BF16

  std::string state() const { return "variable/" + name; }
  tenon_dtype stored_dtype() const { return is_narrow ? TENON_BF16 : dtype; }
  int64_t bytes() const { return element_count(shape) * element_bytes(stored_dtype()); }
  Variable unaveraged() const {
    return {"unaveraged/" + name, TENON_VARIABLE_STATE, dtype, shape, file_axes, owner, position};
  }
  std::string training_state() const { return averaged ? unaveraged().state() : state(); }
  bool is_trained() const { return role == TENON_VARIABLE_PARAMETER && !frozen; }
  bool is_saved() const { return role != TENON_VARIABLE_STATE; }
  bool is_given() const { return is_saved() && !skipped; }
  Shape in_file_order(const Shape& per_axis) const {
    Shape permuted;
    for (const int64_t axis : file_axes) permuted.push_back(per_axis[axis]);
    return permuted;
  }
  bool is_like(const Variable& other) const {
    return role == other.role && dtype == other.dtype && shape == other.shape &&
           file_axes == other.file_axes;
  }
};

// By name.
using Variables = std::map<std::string, Variable>;

}  // namespace tenon::model
