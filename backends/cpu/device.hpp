#pragma once

#include "regions/region.hpp"
#include "search/searcher.hpp"

namespace tenon::cpu {

class CpuDevice : public Device {
 public:
  explicit CpuDevice(int threads) : pool_(threads) {}

  int64_t max_fused_reduction() override;

  uint64_t free_bytes() override;
  void* allocate(size_t bytes) override;
  void deallocate(void* memory) noexcept override;
  void upload(void* memory, const void* from, size_t bytes) override;
  void download(void* to, const void* memory, size_t bytes) override;
  void copy(void* to, const void* from, size_t bytes) override { download(to, from, bytes); }

  bool supports(Node node, tenon_precision precision) override;
  void claim(Plan plan, tenon_precision precision) override;
  KernelPointer prepare(const Task& task) override;
  const tenon_searcher* searcher() override { return &search_calls_; }

 private:
  ThreadPool pool_;
  Searcher searcher_{pool_};
  tenon_searcher search_calls_ = wrap_searcher(searcher_);
  Regions regions_;  // of the program that is being prepared
};

}  // namespace tenon::cpu
