#include "parallel.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "tenon/allowance.hpp"

namespace tenon::data {

void run_in_parallel(int32_t threads, size_t count, const std::function<void(size_t)>& job) {
  if (count == 0) return;
  const size_t allowed = threads > 0 ? threads : allowed_threads();
  std::vector<std::pair<size_t, std::exception_ptr>> failures(std::min(count, allowed),
                                                              {count, nullptr});
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t thread) {
    for (size_t taken = next++; taken < count; taken = next++) {
      try {
        job(taken);
      } catch (...) {
        failures[thread] = {taken, std::current_exception()};
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> others;
    for (size_t thread = 1; thread < failures.size(); ++thread) others.emplace_back(work, thread);
    work(0);
  }
  const auto first = std::ranges::min_element(failures, {}, [](const auto& f) { return f.first; });
  if (first != failures.end() && first->second) std::rethrow_exception(first->second);
}

}  // namespace tenon::data
