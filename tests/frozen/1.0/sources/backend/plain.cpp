// The least that a backend must be: memory, loops and a matrix product. It uses one core of the
// host and no library. Tenon decomposes every other op into these two.
#include <unistd.h>

#include <cstring>

#include "elements.hpp"
#include "loop.hpp"

using namespace tenon;

namespace {

class Product : public Kernel {
 public:
  explicit Product(Node node)
      : dtype_(node.output().dtype()),
        transpose_a_(node.attrs().flag("transpose_a")),
        transpose_b_(node.attrs().flag("transpose_b")),
        rows_(node.output().dim(-2)),
        columns_(node.output().dim(-1)),
        depth_(node.input(0).dim(transpose_a_ ? -2 : -1)),
        batches_(node.output().elements() / (rows_ * columns_)) {}

  // One row of sums, and then the right operand as [depth, columns].
  size_t workspace_bytes() const override { return (1 + depth_) * columns_ * sizeof(double); }

  void enqueue(const tenon_launch& launch) override {
    auto* sums = static_cast<double*>(launch.workspace);
    double* right = sums + columns_;
    for (int64_t batch = 0; batch < batches_; ++batch) {
      const auto read = [&](int operand, bool swapped, int64_t i, int64_t height, int64_t j,
                            int64_t width) {
        const int64_t at = batch * height * width + (swapped ? j * height + i : i * width + j);
        return load(launch.buffers[operand], dtype_, at).real;
      };
      for (int64_t at = 0; at < depth_ * columns_; ++at) {
        right[at] = read(1, transpose_b_, at / columns_, depth_, at % columns_, columns_);
      }
      for (int64_t i = 0; i < rows_; ++i) {
        std::fill_n(sums, columns_, 0);
        for (int64_t k = 0; k < depth_; ++k) {
          const double left = read(0, transpose_a_, i, rows_, k, depth_);
          for (int64_t j = 0; j < columns_; ++j) sums[j] += left * right[k * columns_ + j];
        }
        for (int64_t j = 0; j < columns_; ++j) {
          const Element result{static_cast<float>(sums[j])};
          store(launch.buffers[2], dtype_, (batch * rows_ + i) * columns_ + j, result);
        }
      }
    }
  }

 private:
  tenon_dtype dtype_;
  bool transpose_a_;
  bool transpose_b_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t batches_;
};

int64_t host_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

class PlainDevice : public Device {
 public:
  // Half is left to the host's own copy of the data, and to other programs.
  uint64_t free_bytes() override { return host_bytes() / 2; }
  void* allocate(size_t bytes) override { return operator new(bytes, kAlignment); }
  void deallocate(void* memory) noexcept override { operator delete(memory, kAlignment); }
  void upload(void* memory, const void* from, size_t bytes) override { copy(memory, from, bytes); }
  void download(void* to, const void* memory, size_t bytes) override { copy(to, memory, bytes); }
  void copy(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }

  bool supports(Node node, tenon_precision /*precision*/) override {
    const tenon_loop* loop = loop_of(node);
    if (loop == nullptr) return node.op() == "tenon.matmul";
    // A later Tenon may have more opcodes.
    return std::all_of(loop->instructions, loop->instructions + loop->instruction_count,
                       [](auto* step) { return step->opcode <= TENON_LOOP_SECURE_NORMAL; });
  }
  // It claims nothing, so a task is one node.
  std::unique_ptr<Kernel> prepare(const Task& task) override {
    const Node node = task.nodes[0];
    return loop_of(node) != nullptr ? prepare_loop(node) : std::make_unique<Product>(node);
  }

 private:
  static constexpr std::align_val_t kAlignment{256};
};

void offer(const Registrar& registrar) {
  // Below the CPU's priority, so only `--device plain` takes it.
  Backend backend{.priority = -1};
  backend.count_devices = [] { return 1; };
  backend.describe_device = [](int32_t) {
    return Attrs{{"name", "An interpreter on one core"}, {"memory_bytes", host_bytes()}};
  };
  backend.open_device = [](int32_t, int32_t) { return std::make_unique<PlainDevice>(); };
  register_backend(registrar, {"plain", "The smallest complete backend"}, backend);
}

}  // namespace

TENON_PLUGIN("plain", "1.0", offer)
