// Gives each thread a kernel of its own for its part of each of a region's nodes.
#include "regions/region.hpp"

namespace tenon::cpu {
namespace {

struct Piece {
  int part;
  Range range;
};

// One for each part. A loop's tiles follow from its size, though, and so does the order of its
// sums. If all must sum `alike`, the parts are cut further until they do, at worst into single
// indices.
std::vector<Piece> pieces_of(const Split& split, int64_t unit, int parts, bool alike) {
  for (int64_t cuts = 1;; cuts += 1 + cuts / 8) {
    std::vector<Piece> pieces;
    std::set<int64_t> sizes;
    for (int part = 0; part < parts; ++part) {
      const Range own = share_units(split.count, unit, part, parts);
      const int64_t count = std::min(cuts, own.size());
      for (int64_t i = 0; i < count; ++i) {
        const auto [begin, end] = share(own.size(), i, count);
        pieces.push_back({part, {own.begin + begin, own.begin + end}});
        sizes.insert(end - begin);
      }
    }
    const auto agrees = [&](int64_t size) { return split.sums_alike(*sizes.begin(), size); };
    if (!alike || !split.sums_alike || std::ranges::all_of(sizes, agrees)) return pieces;
  }
}

class RegionKernel : public Kernel {
 public:
  RegionKernel(const Region& region, bool data_independent, ThreadPool& pool)
      : pool_(pool), data_independent_(data_independent) {
    double cycles = 0;
    std::map<size_t, int64_t> units;  // by chain
    for (const auto& [node, split, chain] : region.members) {
      cycles += split.cycles;
      units[chain] = std::max(units[chain], split.unit);
    }
    parts_.resize(pool.parts_for(cycles, pool.size()));
    for (const Region::Member& member : region.members) {
      add(member, units[member.chain]);
      for (const Value value : buffers_of(member.node)) add_buffer(value, region);
    }
    for (Part& part : parts_) {
      size_t bytes = 0;
      for (const Call& call : part.calls) bytes = std::max(bytes, call.kernel->workspace_bytes());
      part.workspace = workspace_.add(bytes);
    }
  }

  const char* method() const override { return method_.empty() ? nullptr : method_.c_str(); }
  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    if (!std::exchange(bound_, true)) bind(launch);
    pool_.run(static_cast<int>(parts_.size()), [&](int part) {
      tenon_launch own = launch;
      own.workspace = offset_by(launch.workspace, parts_[part].workspace);
      for (const Call& call : parts_[part].calls) {
        own.buffers = call.buffers.data();
        own.revisions = launch.revisions + call.first_buffer;
        call.kernel->enqueue(own);
      }
    });
    for (const Sum& sum : sums_) {
      add_partials(launch, sum.partials, sum.count, sum.size, floats(launch, sum.buffer), pool_);
    }
  }

 private:
  struct Call {
    KernelPointer kernel;
    size_t first_buffer;            // among the launch's
    std::vector<int64_t> shifts;    // in bytes, for each buffer
    std::optional<size_t> partial;  // where in the workspace the result goes instead
    std::vector<void*> buffers{};
  };
  struct Part {
    std::vector<Call> calls;
    size_t workspace = 0;
  };
  struct Sum {
    size_t buffer;
    int64_t size;
    int count;
    Workspace::Floats partials;
  };

  void add(const Region::Member& member, int64_t unit) {
    const Split& split = member.split;
    const auto parts = static_cast<int>(std::min(std::ssize(parts_), divide_up(split.count, unit)));
    const size_t first_buffer = storages_.size();
    if (split.sums) {
      const int64_t size = member.node.output().elements();
      sums_.push_back({first_buffer + split.inners.size() - 1, size, parts - 1,
                       workspace_.add_floats(size, parts - 1)});
    }
    // Chains that one thread runs alone go to different threads.
    const auto first_part = static_cast<int>(split.count == 1 ? member.chain % parts_.size() : 0);
    for (const auto& [part, range] : pieces_of(split, unit, parts, data_independent_)) {
      Call call{split.make(range, data_independent_, pool_.alone(first_part + part)),
                first_buffer,
                split.inners,
                {}};
      for (int64_t& shift : call.shifts) shift *= split.shifts ? range.begin * sizeof(float) : 0;
      if (split.sums && part > 0) call.partial = sums_.back().partials.offset_of(part - 1);
      const char* method = call.kernel->method();
      if (method != nullptr && method_.find(method) == std::string::npos) {
        method_ += text(method_.empty() ? "" : " and ", method);
      }
      parts_[first_part + part].calls.push_back(std::move(call));
    }
  }

  void add_buffer(Value value, const Region& region) {
    const int64_t storage = storage_of(value);
    if (region.hidden.contains(storage) && !homes_.contains(storage)) {
      homes_[storage] = workspace_.add(value.elements() * element_bytes(value.dtype()));
    }
    storages_.push_back(storage);
  }

  void bind(const tenon_launch& launch) {
    const auto address = [&](size_t buffer) -> void* {
      void* given = launch.buffers[buffer];
      return given != nullptr ? given : offset_by(launch.workspace, homes_.at(storages_[buffer]));
    };
    for (Part& part : parts_) {
      for (Call& call : part.calls) {
        for (size_t i = 0; i < call.shifts.size(); ++i) {
          call.buffers.push_back(offset_by(address(call.first_buffer + i), call.shifts[i]));
        }
        if (call.partial) call.buffers.back() = offset_by(launch.workspace, *call.partial);
      }
    }
  }

  ThreadPool& pool_;
  bool data_independent_;
  std::vector<Part> parts_;
  std::vector<Sum> sums_;
  std::vector<int64_t> storages_;    // of the launch's buffers
  std::map<int64_t, size_t> homes_;  // of the hidden ones, in the workspace
  Workspace workspace_;
  std::string method_;
  bool bound_ = false;
};

}  // namespace

KernelPointer region_kernel(const Region& region, bool data_independent, ThreadPool& pool) {
  return std::make_unique<RegionKernel>(region, data_independent, pool);
}

}  // namespace tenon::cpu
