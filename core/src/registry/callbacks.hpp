// The objects that the core hands to a component's callbacks. The host table forwards to them.
#pragma once

#include "tenon/backend.hpp"

struct tenon_scope : tenon::Interface {
  virtual tenon::Graph graph() const = 0;
  virtual bool training() const = 0;
  virtual tenon::Value variable(const tenon_variable& variable, tenon::Value initial) = 0;
  virtual void assign(const std::string& name, tenon::Value value) = 0;
  virtual tenon::Value job_value(tenon_job_value which) = 0;
  virtual int64_t vocabulary() const = 0;
  virtual tenon_share share() const { return {}; }
  virtual tenon::Value apply(const std::string& option, tenon::Value input) = 0;
  virtual tenon::Value column(const std::string& name) = 0;
  virtual tenon::Value lengths(tenon::Value sequence) = 0;
  virtual void set_lengths(tenon::Value sequence, tenon::Value lengths) = 0;
  virtual tenon::Value shared_variable(const std::string& name) = 0;
  virtual tenon_scope* child(const std::string& name) = 0;
};

struct tenon_dataset : tenon::Interface {
  // `owner` releases the column's `self`.
  virtual void* add(const tenon_data_column& column, std::shared_ptr<void> owner) = 0;
  virtual void add_class(const std::string& name) = 0;
  virtual void set_vocabulary(int64_t tokens) = 0;
  virtual const tenon_data_request& request() const = 0;
  virtual void settle(const tenon_attrs& options, bool from_rows) = 0;
  virtual void name_row(tenon_split split, const std::string& name) = 0;
};

namespace tenon {

// What inputs or targets of this type mean, where nothing else says so.
tenon_column_kind usual_kind(tenon_column column, const tenon_type& type);

void lend_callbacks(tenon_host& table);

}  // namespace tenon
