// What the rest of the core tells a profile. Without one, none of it does anything.
#pragma once

#include <string>

#include "tenon/session.h"

namespace tenon::profile {

struct ProgramRecord;

// A phase of the host's work, for as long as it lives.
class Span {
 public:
  explicit Span(const char* name);
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();

 private:
  const char* name_;
  int64_t start_;
};

// Of a searcher's call, which compares `rows` with centroids or other `base_rows`.
struct Work {
  const char* name;
  int64_t rows;
  int64_t base_rows;
  int64_t columns;
  double bytes;
  double multiply_adds = 0;
};

// Times the device's work for as long as it lives, as a program of one kernel.
class Call {
 public:
  Call(const tenon_device& device, const Work& work);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

 private:
  const tenon_device& device_;
  ProgramRecord* record_ = nullptr;  // if this run is timed
  int64_t start_ = 0;
};

// The options' precision is not the default.
void add_program(tenon_program& program, const tenon_graph& graph, const tenon_device& device,
                 const tenon_session_options& options);

// `program` may be null. Programs with a `step`, the kind of training step that they make up, are
// shown layer by layer.
void name_program(tenon_program* program, const char* name, const char* step = "");

// Before a device closes.
void leave_device(const tenon_device& device);

}  // namespace tenon::profile
