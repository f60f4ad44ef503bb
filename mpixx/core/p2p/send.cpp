// Sends in every mode: blocking, nonblocking and persistent.
#include "mpixx/core/engine/protocol/send.hpp"

#include <mutex>

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/comm/send_buffer.hpp"
#include "mpixx/core/comm/session_state.hpp"
#include "mpixx/core/engine/interruption.hpp"
#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/p2p/addressing.hpp"

namespace mpixx::detail {
namespace {

const buffer_slot& buffer_for(const comm_state& comm) noexcept {
  if (comm.attached_buffer) return comm.attached_buffer;
  const session_state* const session = comm.local.session.get();
  return session != nullptr && session->attached_buffer ? session->attached_buffer
                                                        : runtime::current()->attached_buffer;
}

void send_buffered(const comm_state& comm, const destination& where, const buffer& data) {
  send_buffered(buffer_for(comm), where.to, where.key, where.context, data);
}

class persistent_buffered_send final : public operation {
 public:
  persistent_buffered_send(comm_state& comm, const destination& where, const buffer& data)
      : operation{&comm.engine},
        comm_{comm.shared_from_this()},
        where_{where},
        data_{data},
        type_{data.type->share()} {}

  void start() override {
    if (engine->faults != nullptr) {
      failure_ = engine->faults->obstacle_to_reach(context, where_.to.path.other());
    }
    if (!failure_) send_buffered(*comm_, where_, data_);
    complete();
  }
  void check() override {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::shared_ptr<comm_state> comm_;
  destination where_;
  buffer data_;
  std::shared_ptr<const type_state> type_;
  std::exception_ptr failure_;
};

lane& lane_for(comm_state& comm, const buffer& data, send_mode mode) {
  return mode == send_mode::buffered ? comm.routed_message_lane() : detail::lane_for(comm, data);
}

bool is_checked(const destination& where, const buffer& data) noexcept {
  return inspecting.checks && checked_send::suits(where.to, data);
}

template <class Send>
void complete_send(Send& sending, const destination& where) {
  sending.context = where.context;
  sending.start();
  sending.engine->wait_for(sending);
  sending.check();
}

/// Makes a send that outlasts its call, and so may have to answer its receiver at any time.
std::unique_ptr<operation> make_send(const destination& where, const buffer& data, send_mode mode) {
  where.to.engine.helper.start();
  const auto kept = [](auto made) {
    made->keep_type();
    return made;
  };
  const bool synchronous = mode == send_mode::synchronous;
  const bool checked = is_checked(where, data);
  if (checked && !synchronous) {
    return kept(std::make_unique<checked_send>(where.to, where.key, data));
  }
  auto made = std::make_unique<send_operation>(where.to, where.key, data, synchronous);
  if (checked) made->label = message_label::of(data, false);
  return kept(std::move(made));
}

[[gnu::noinline]] void send_and_wait(comm_state& comm, const destination& where, const buffer& data,
                                     send_mode mode) {
  if (mode == send_mode::buffered && !where.is_obstructed())
    return send_buffered(comm, where, data);
  const bool synchronous = mode == send_mode::synchronous;
  const bool checked = is_checked(where, data);
  if (checked && !synchronous) {
    checked_send sending{where.to, where.key, data};
    return complete_send(sending, where);
  }
  send_operation sending{where.to, where.key, data, synchronous};
  if (checked) sending.label = message_label::of(data, false);
  complete_send(sending, where);
}

[[gnu::noinline]] request start_with_state(comm_state& comm, const destination& where,
                                           const buffer& data, send_mode mode) {
  if (mode == send_mode::buffered && !where.is_obstructed()) {
    send_buffered(comm, where, data);
    return request::finished();
  }
  auto sending = make_send(where, data, mode);
  sending->context = comm.context.value();
  sending->start();
  return request{std::move(sending)};
}

}  // namespace

[[gnu::flatten]] void send(comm_state& comm, const buffer& data, int to, int tag, send_mode mode) {
  if (!check_destination(comm, to, tag)) return throw_if_revoked(comm.engine, comm.context.value());
  const std::scoped_lock held{lane_for(comm, data, mode)};
  const destination where{comm, to, tag};
  if (mode != send_mode::standard || !where.needs_no_state() ||
      !try_send(where.to, where.key, data)) {
    send_and_wait(comm, where, data, mode);
  }
}

[[gnu::flatten]] request start_send(comm_state& comm, const buffer& data, int to, int tag,
                                    send_mode mode) {
  if (!check_destination(comm, to, tag)) return request::finished();
  const std::scoped_lock held{lane_for(comm, data, mode)};
  const destination where{comm, to, tag};
  if (mode == send_mode::standard && where.needs_no_state() &&
      try_send(where.to, where.key, data, true)) {
    return request::finished();
  }
  return start_with_state(comm, where, data, mode);
}

[[gnu::flatten]] bool send_at_once(comm_state& comm, const buffer& data, int to, int tag) {
  if (!check_destination(comm, to, tag)) return true;
  const std::scoped_lock held{lane_for(comm, data, send_mode::standard)};
  const destination where{comm, to, tag};
  return where.needs_no_state() && try_send(where.to, where.key, data, true);
}

request persistent_send(comm_state& comm, const buffer& data, int to, int tag, send_mode mode) {
  if (!check_destination(comm, to, tag)) {
    return persistent_request(comm, std::make_unique<immediate_operation>(comm.engine, status{}));
  }
  const std::scoped_lock held{lane_for(comm, data, mode)};
  const destination where{comm, to, tag};
  return persistent_request(comm,
                            mode == send_mode::buffered
                                ? std::make_unique<persistent_buffered_send>(comm, where, data)
                                : make_send(where, data, mode));
}

}  // namespace mpixx::detail
