// A posting that a `bulk_transfer` waits for, and that its link can give up.
#pragma once

#include <cstddef>

#include "mpixx/core/net/endpoint.hpp"

namespace mpixx::detail {

class fabric_link;

/// A transfer is made with `new`, and deletes itself. One that is given up while the provider has
/// it stays in its link's list until the provider gives it back, which may be never.
class link_transfer : public fabric_send {
 public:
  ~link_transfer() override;

  bool try_post() final { return is_posted_ = post(); }
  void completed(std::size_t bytes) final { end(true, bytes); }
  bool failed(int code, const error& problem) final;

  /// Says whether the provider may still use memory of the program.
  [[nodiscard]] bool holds_memory() const noexcept { return is_posted_ && uses_program_memory(); }
  [[nodiscard]] bool is_given_up() const noexcept { return is_given_up_; }
  [[nodiscard]] link_transfer* next_of_link() const noexcept { return next_; }

  /// Asks the provider to give the transfer back, as far as it has a call for that.
  virtual void cancel() noexcept {}
  /// Ends the transfer as if its data had moved, and calls `moved` only if `tells`.
  void give_up(bool tells = true);

 protected:
  explicit link_transfer(fabric_link& path) noexcept;

  /// The call of `bulk_transfer::moved` that is due, if any.
  struct notice {
    bulk_transfer* to = nullptr;
    std::size_t bytes = 0;
  };

  virtual bool post() = 0;
  [[nodiscard]] virtual bool uses_program_memory() const noexcept { return true; }
  /// This is called once. `bytes` counts only for a receive that has succeeded.
  virtual notice conclude(bool has_succeeded, std::size_t bytes) = 0;

  fabric_link& path_;

 private:
  void end(bool has_succeeded, std::size_t bytes);

  link_transfer* next_;
  link_transfer** place_;  ///< This is the pointer to this transfer in its link's list.
  bool is_posted_ = false;
  bool is_given_up_ = false;
};

}  // namespace mpixx::detail
