#include "kernels/slots.hpp"

#include <optional>

namespace tenon::cuda {
namespace {

// Where a trial has no room, its program has none either. It must still compile, for the planner to
// see its size and try a smaller one.
class Untried : public Kernel {
 public:
  explicit Untried(size_t workspace_bytes) : workspace_bytes_(workspace_bytes) {}

  size_t workspace_bytes() const override { return workspace_bytes_; }
  void enqueue(const tenon_launch& /*launch*/) override {
    fail(TENON_ERROR_MEMORY, "the GPU had no room to try a kernel for private rows");
  }

 private:
  size_t workspace_bytes_;
};

}  // namespace

std::unique_ptr<Kernel> first_alike_in_all_slots(Node node,
                                                 const std::vector<Placement>& placements,
                                                 const char* library, size_t count,
                                                 const Candidates& candidates) {
  for (size_t rank = 0; rank < count; ++rank) {
    std::unique_ptr<Kernel> kernel = candidates(rank);
    if (!kernel) continue;
    std::optional<Trial> trial;
    try {
      trial.emplace(node, kernel->workspace_bytes());
    } catch (const Error& error) {
      if (error.status() != TENON_ERROR_MEMORY) throw;
      return std::make_unique<Untried>(kernel->workspace_bytes());
    }
    const auto passes = [&](const Placement& placement) {
      return trial->keeps_copies_equal(*kernel, placement);
    };
    if (std::ranges::all_of(placements, passes)) return kernel;
  }
  fail(TENON_ERROR_UNSUPPORTED, library, " has no kernel for ", node.op(), " of ",
       node.input(0).shape(), " and ", node.input(1).shape(),
       " that gives a sample the same bits in every slot, as private training needs; try another "
       "micro-batch size or precision");
}

}  // namespace tenon::cuda
