// Fills one region after another with every node that can join it.
#include <list>
#include <unordered_map>

#include "regions/region.hpp"

namespace tenon::cpu {
namespace {

// A region's results are all alive at once, and should stay in the threads' caches.
constexpr int64_t kMostBytesInNode = 1 << 20;
constexpr int64_t kMostBytesInRegion = 2 << 20;
// Looking further would take time in the square of a model's depth.
constexpr int kMostPassedOver = 48;

// What is updated in place takes no memory.
int64_t new_bytes(Node node) {
  const std::vector<Value> inputs = node.inputs();
  int64_t bytes = 0;
  for (const Value output : node.outputs()) {
    if (std::ranges::count(inputs, storage_of(output), storage_of) > 0) continue;
    bytes += output.elements() * element_bytes(output.dtype());
  }
  return bytes;
}

// Who touches each storage, among some nodes.
class Touches {
 public:
  struct Touch {
    size_t node;
    size_t buffer;
    bool writes;
  };

  void add(Node node, size_t number) {
    const std::vector<Value> buffers = buffers_of(node);
    const size_t inputs = node.inputs().size();
    for (size_t i = 0; i < buffers.size(); ++i) {
      Uses& uses = uses_[storage_of(buffers[i])];
      uses.all.push_back({number, i, i >= inputs});
      if (i >= inputs) uses.writes.push_back(uses.all.back());
    }
  }

  // Each touch that must come before one of the node's buffers, with that buffer.
  std::vector<std::pair<size_t, Touch>> before(Node node) const {
    std::vector<std::pair<size_t, Touch>> found;
    const std::vector<Value> buffers = buffers_of(node);
    const size_t inputs = node.inputs().size();
    for (size_t i = 0; i < buffers.size(); ++i) {
      const auto known = uses_.find(storage_of(buffers[i]));
      if (known == uses_.end()) continue;
      for (const Touch& touch : i < inputs ? known->second.writes : known->second.all) {
        found.emplace_back(i, touch);
      }
    }
    return found;
  }

  // The temporaries that these nodes write and read, and that none of the others among `all` reads.
  std::set<int64_t> hidden_from(const Touches& all) const {
    std::set<int64_t> hidden;
    for (const auto& [storage, uses] : uses_) {
      const bool alone = uses.all.size() == all.uses_.at(storage).all.size();
      if (alone && uses.all.size() > 1 && uses.all.front().writes) hidden.insert(storage);
    }
    return hidden;
  }

 private:
  struct Uses {
    std::vector<Touch> all;
    std::vector<Touch> writes;
  };
  std::unordered_map<int64_t, Uses> uses_;
};

class RegionBuilder {
 public:
  explicit RegionBuilder(int threads) : threads_(threads) {}

  bool has_room_for(Node node) const {
    const int64_t bytes = new_bytes(node);
    return bytes <= kMostBytesInNode * threads_ && bytes_ + bytes <= kMostBytesInRegion * threads_;
  }

  bool join(Node node) {
    std::vector<Region::Member>& members = region_.members;
    const auto earlier = touches_.before(node);
    std::vector<Wish> wishes;
    for (const auto& [buffer, touch] : earlier) {
      const Split& other = members[touch.node].split;
      if (other.count > 1 && other.inners[touch.buffer] == 0) return false;
      wishes.push_back({buffer, {other.count, other.count > 1 ? other.inners[touch.buffer] : 0}});
    }
    for (Split& split : splits_of(node, wishes)) {
      const auto grants = [&](const Wish& wish) {
        return wish.cut == Cut{split.count, split.count > 1 ? split.inners[wish.buffer] : 0};
      };
      if (!std::ranges::all_of(wishes, grants)) continue;
      const size_t own = members.size();
      touches_.add(node, own);
      members.push_back({node, std::move(split), own});
      for (const auto& [buffer, touch] : earlier) members[last_in_chain(touch.node)].chain = own;
      bytes_ += new_bytes(node);
      return true;
    }
    return false;
  }

  Region finish(const Touches& all) && {
    for (size_t i = region_.members.size(); i-- > 0;) region_.members[i].chain = last_in_chain(i);
    region_.hidden = touches_.hidden_from(all);
    return std::move(region_);
  }

 private:
  std::vector<Split> splits_of(Node node, const std::vector<Wish>& wishes) const {
    if (loop_of(node) != nullptr) return loop_splits(node, wishes, threads_);
    const auto is_f32 = [](Value value) { return value.dtype() == TENON_F32; };
    if (!std::ranges::all_of(buffers_of(node), is_f32)) return {};
    if (node.op() == "tenon.matmul") return matmul_splits(node, threads_);
    return is_convolution(node.op()) ? convolution_splits(node, threads_) : std::vector<Split>();
  }

  // Until `finish`, a member's `chain` is a later member of its chain, as in union-find.
  size_t last_in_chain(size_t member) {
    std::vector<Region::Member>& members = region_.members;
    while (members[member].chain != member) {
      size_t& later = members[member].chain;
      member = later = members[later].chain;
    }
    return member;
  }

  int threads_;
  Region region_;
  Touches touches_;
  int64_t bytes_ = 0;
};

}  // namespace

std::vector<Value> buffers_of(Node node) {
  std::vector<Value> buffers = node.inputs();
  std::ranges::copy(node.outputs(), std::back_inserter(buffers));
  return buffers;
}

Regions claim_regions(Plan plan, int threads) {
  Regions regions;
  std::list<Node> waiting;
  Touches all;
  for (const Node node : plan.nodes()) all.add(waiting.emplace_back(node), 0);
  while (!waiting.empty()) {
    RegionBuilder builder(threads);
    Touches passed_over;
    std::vector<Node> nodes;
    int misses = 0;
    for (auto next = waiting.begin(); next != waiting.end() && builder.has_room_for(*next);) {
      if (passed_over.before(*next).empty() && builder.join(*next)) {
        nodes.push_back(*next);
        next = waiting.erase(next);
      } else {
        if (nodes.empty() || ++misses > kMostPassedOver) break;
        passed_over.add(*next++, 0);
      }
    }
    if (nodes.empty()) waiting.pop_front();
    if (nodes.size() > 1 && plan.merge(nodes)) {
      regions[nodes.front().get()] = std::move(builder).finish(all);
    }
  }
  return regions;
}

}  // namespace tenon::cpu
