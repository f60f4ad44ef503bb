// Completes an operation when the requests of which it is made have completed.
#include "mpixx/comm/detail/composite.hpp"

#include <array>
#include <exception>
#include <mutex>

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/comm/detail/staged.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/p2p/addressing.hpp"

namespace mpixx::detail {
namespace {

/// Has a main part, whose status is its own, and perhaps a send beside it.
class composite_operation : public operation, completion_handler {
 public:
  explicit composite_operation(comm_state& comm) : operation{&comm.engine, comm.context.value()} {}

  /// Takes parts that have started. The lane is not held.
  void watch(request main, request send) {
    parts_ = {std::move(main), std::move(send)};
    failure_ = nullptr;
    unfinished_ = 3;
    int finished = 1;  // This call counts as a part.
    for (const request& part : parts_) {
      if (!part.active() || !tell_when_done(*part.state(), *this)) ++finished;
    }
    const std::scoped_lock held{*engine};
    count_finished(finished);
  }

  void cancel() override {
    auto& [main, send] = parts_;
    if (!main.ready()) main.cancel();
    // A received message must not be reported as cancelled, so in that case the send continues.
    if (!send.ready() && (main.state()->outcome.cancelled || std::uncaught_exceptions() != 0)) {
      send.cancel();
    }
  }

  void check() override {
    status of_send;
    finish(parts_[1], of_send);
    finish(parts_[0], outcome);
    if (failure_) std::rethrow_exception(failure_);
  }

  void explain(wait_account& account) const override {
    for (const request& part : parts_) {
      if (!part.ready()) part.state()->explain(account);
    }
  }
  [[nodiscard]] bool only_receives() const noexcept override {
    return parts_[0] && !parts_[1] && parts_[0].state()->only_receives();
  }
  [[nodiscard]] bool is_collective() const noexcept override {
    return parts_[0] && parts_[0].state()->is_collective();
  }

 private:
  void finish(request& part, status& result) noexcept {
    try {
      if (part) part.finish(result);
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void completed(operation& part) noexcept override {
    part.handler = nullptr;
    part.complete();
    count_finished(1);
  }

  void count_finished(int parts) noexcept {
    if ((unfinished_ -= parts) != 0) return;
    if (parts_[0]) outcome = parts_[0].state()->outcome;
    complete();
  }

  std::array<request, 2> parts_;
  int unfinished_ = 0;
  std::exception_ptr failure_;
};

class repeated_operation final : public composite_operation {
 public:
  repeated_operation(comm_state& reported, std::shared_ptr<comm_state> comm, request_starter start)
      : composite_operation{reported}, comm_{std::move(comm)}, start_{std::move(start)} {
    persistent = true;
    active = false;
  }

  /// A native call takes the lane itself, and may call the program.
  void start() override {
    const auto take_back = [](lane* released) { released->lock(); };
    engine->unlock();
    const std::unique_ptr<lane, decltype(take_back)> released{engine};
    watch(start_(*comm_), {});
  }

 private:
  std::shared_ptr<comm_state> comm_;
  request_starter start_;
};

}  // namespace

request repeat(comm_state& comm, request_starter start) {
  return request{std::make_unique<repeated_operation>(comm, keeper_of(comm), std::move(start))};
}

request repeat_collective(comm_state& comm, request_starter start) {
  return request{std::make_unique<repeated_operation>(comm, duplicate_for_stage(comm).get(),
                                                      std::move(start))};
}

request start_unsized_exchange(comm_state& comm, const buffer& out, int to, int send_tag,
                               std::unique_ptr<std::byte[]>& bytes, int from, int receive_tag) {
  check_source(comm, from, receive_tag);  // A call that is refused must send nothing.
  auto both = std::make_unique<composite_operation>(comm);
  request sending = start_send(comm, out, to, send_tag, send_mode::standard);
  both->watch(start_unsized_receive(comm, bytes, from, receive_tag), std::move(sending));
  return request{std::move(both)};
}

}  // namespace mpixx::detail
