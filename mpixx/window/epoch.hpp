// The epochs of the native API. Accesses exist only on these, so none can happen outside one.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "mpixx/window/accesses.hpp"
#include "mpixx/window/detail/epochs.hpp"

namespace mpixx {
namespace detail {

/// Keeps an epoch open until it is closed or destroyed.
class open_epoch {
 public:
  enum class kind : std::uint8_t { lock, lock_all, fence, start, post };

  open_epoch(std::shared_ptr<window_state> window, kind opened, int rank = proc_null) noexcept;
  open_epoch(open_epoch&&) noexcept = default;
  open_epoch& operator=(open_epoch&&) = delete;
  /// Closes the epoch, and throws what `close` throws. While an exception unwinds, it only waits
  /// for this process's own accesses.
  ~open_epoch() noexcept(false);

  /// Completes the epoch's accesses, and ends it.
  void close();

 protected:
  /// Refuses an epoch that has been closed or moved from.
  [[nodiscard]] window_state& window() const { return *shared_window(); }
  [[nodiscard]] const std::shared_ptr<window_state>& shared_window() const {
    if (window_ == nullptr) [[unlikely]] {
      refuse_closed();
    }
    return window_;
  }
  [[nodiscard]] int locked_rank() const noexcept { return rank_; }
  [[nodiscard]] bool is_dynamic() const noexcept { return is_dynamic_; }

 private:
  template <class Epoch, class T, class... Named>
  friend class epoch_accesses;

  [[noreturn]] static void refuse_closed();

  std::shared_ptr<window_state> window_;
  kind kind_;
  bool is_dynamic_;
  int rank_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace detail

/// An epoch on one locked rank.
template <class T>
class [[nodiscard]] lock_epoch : public detail::open_epoch,
                                 public detail::epoch_accesses<lock_epoch<T>, T> {
 public:
  using open_epoch::open_epoch;

  /// Completes the accesses so far, at the target too.
  void flush() const {
    const detail::observed_call seen{"flush"};
    detail::flush(window(), locked_rank(), detail::flush_kind::remote);
  }
};

/// An epoch on several ranks, from `fence` or `start`.
template <class T>
class [[nodiscard]] access_epoch : public detail::open_epoch,
                                   public detail::epoch_accesses<access_epoch<T>, T, int> {
 public:
  using open_epoch::open_epoch;
};

/// An epoch with a shared lock on every rank.
template <class T>
class [[nodiscard]] lock_all_epoch : public access_epoch<T> {
 public:
  using access_epoch<T>::access_epoch;

  /// Completes the accesses so far, at their targets too.
  void flush() const {
    const detail::observed_call seen{"flush"};
    detail::flush_all(this->window(), detail::flush_kind::remote);
  }
  /// Completes the accesses so far to one rank, at that rank too.
  void flush(to destination) const {
    const detail::observed_call seen{"flush"};
    detail::flush(this->window(), destination.rank, detail::flush_kind::remote);
  }
  /// Orders this process's own loads and stores with other ranks' accesses.
  void sync() const {
    const detail::observed_call seen{"epoch::sync"};
    detail::synchronise_memory(this->window());
  }
};

/// The time in which other ranks may access this one, from `post`. Closing waits for them.
class [[nodiscard]] exposure_epoch : public detail::open_epoch {
 public:
  using open_epoch::open_epoch;
};

}  // namespace mpixx
