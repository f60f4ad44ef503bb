// How our launcher tells the ranks of one host which processes have gone.
//
// The launcher appends notices to a file in memory, and one call wakes all its readers. A reader
// that is stopped, or that starts late, holds nobody up and misses nothing.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>

#include "mpixx/core/base/process_id.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/base/system/mapping.hpp"
#include "mpixx/core/base/system/thread.hpp"

namespace mpixx::detail {

/// A notice has no padding, because it is sent as bytes.
struct notice {
  /// With `own_rank_failed` the job's id is unused, since only the ranks know it.
  enum class kind : std::uint32_t { own_rank_failed, failed, left };

  process_id who;
  kind what = kind::failed;
};

using notice_handler = std::function<void(std::span<const notice>)>;

class notice_log {
 public:
  notice_log();

  [[nodiscard]] int file() const noexcept { return file_.get(); }
  void append(std::span<const notice> news);

 private:
  descriptor file_;
  mapping count_;
};

/// Passes each notice of a log to a handler, once and in order.
class notice_reader {
 public:
  notice_reader(descriptor file, int rank, notice_handler handler);
  notice_reader(const notice_reader&) = delete;
  notice_reader& operator=(const notice_reader&) = delete;
  ~notice_reader() { stop(); }

  /// Between these calls, a thread of the reader's own waits for notices.
  void start();
  void stop() noexcept;
  /// Returns when the handler has had all that is in the log by now, and says how many that is.
  std::uint32_t catch_up();

 private:
  descriptor file_;
  mapping count_;
  std::uint32_t wake_bit_;  ///< `stop` wakes only the readers that have this bit.
  notice_handler handler_;
  std::mutex mutex_;
  std::uint32_t read_ = 0;
  std::atomic<bool> is_wanted_ = false;
  std::atomic<bool> is_running_ = false;
  library_thread thread_;
};

}  // namespace mpixx::detail
