// An operation that keeps another's buffers alive, and prepares and finishes them.
#pragma once

#include <chrono>
#include <memory>

#include "mpixx/comm/request.hpp"

namespace mpixx::detail {

class holding_operation : public operation, completion_handler {
 public:
  /// A request that stands for `inner`, and keeps `holder` until it finishes. The lane is not held.
  static request hold(std::unique_ptr<holding_operation> holder, request inner);
  /// A request that stands for `inner`, which uses no memory of the program's.
  static request hold_self_contained(request inner);
  static bool is_self_contained(const request& pending) noexcept;
  /// When to stop waiting for a collective that its caller gives up now.
  static std::chrono::steady_clock::time_point abandonment_deadline();

  void start() final;
  void cancel() final { inner_->cancel(); }
  void check() final;
  void explain(wait_account& account) const final { inner_->explain(account); }
  [[nodiscard]] bool only_receives() const noexcept final { return inner_->only_receives(); }
  [[nodiscard]] bool is_collective() const noexcept final { return inner_->is_collective(); }

  /// It is a collective that uses no memory of the program's, and so may run on unobserved.
  bool self_contained = false;

 protected:
  holding_operation() noexcept : operation{nullptr} {}

 private:
  /// Before each run of a persistent operation, with the lane held.
  virtual void reload() = 0;
  /// Once after each run that had no error, on a thread of the program.
  virtual void finish() = 0;

  void completed(operation& inner) noexcept final;

  std::unique_ptr<operation> inner_;
  bool finished_ = false;
};

}  // namespace mpixx::detail
