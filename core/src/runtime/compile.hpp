// Building a graph only to compile it.
#pragma once

#include "runtime/profile/hooks.hpp"
#include "tenon/session.hpp"

namespace tenon {

// The program of what `build` emits into the graph that it is given. A profile shows `name`.
template <class Build>
tenon_program* compile_built(tenon_context* context, const Session& session, const char* name,
                             const Build& build) {
  const OwnedGraph graph(context);
  build(graph);
  tenon_program* program = session.compile(graph);
  profile::name_program(program, name);
  return program;
}

}  // namespace tenon
