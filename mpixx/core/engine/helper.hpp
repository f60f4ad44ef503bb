// The thread that takes over a lane while the program computes. It runs no code of the program's.
#pragma once

#include <atomic>

#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/engine/sleeper.hpp"

namespace mpixx::detail {

class lane;

class helper {
 public:
  explicit helper(lane& served);
  helper(const helper&) = delete;
  helper& operator=(const helper&) = delete;
  /// The lane is not held.
  ~helper();

 private:
  void run() noexcept;
  bool serve(wake_sources& sources, bool watching);

  lane& lane_;
  sleeper sleeper_;
  std::atomic<bool> stopping_ = false;
  library_thread thread_;
};

}  // namespace mpixx::detail
