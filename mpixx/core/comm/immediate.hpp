// Requests that have nothing to wait for, or have not been started.
#pragma once

#include <memory>

#include "mpixx/comm/request.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/operation.hpp"

namespace mpixx::detail {

/// Completes as it starts, with a given status: what a call with `proc_null` does.
class immediate_operation final : public operation {
 public:
  immediate_operation(lane& engine, const status& result) noexcept
      : operation{&engine}, result_{result} {}

  void start() override {
    outcome = result_;
    complete();
  }

 private:
  status result_;
};

inline request immediate_request(lane& engine, const status& result) {
  auto made = std::make_unique<immediate_operation>(engine, result);
  made->start();
  return request{std::move(made)};
}

inline request persistent_request(const comm_state& comm, std::unique_ptr<operation> unstarted) {
  unstarted->context = comm.context.value();
  unstarted->persistent = true;
  unstarted->active = false;
  return request{std::move(unstarted)};
}

}  // namespace mpixx::detail
