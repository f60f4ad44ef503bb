// A send and a receive as one operation.
#include <exception>
#include <mutex>
#include <optional>

#include "mpixx/comm/detail/point_to_point.hpp"
#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/engine/interruption.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/p2p/addressing.hpp"

namespace mpixx::detail {
namespace {

/// The arguments of one direction.
struct direction {
  const buffer& data;
  int rank;
  int tag;
};

class exchange_operation final : public operation, completion_handler {
 public:
  exchange_operation(comm_state& comm, const direction& out, const direction& in)
      : operation{&lane_for(comm, out.data.kind != memory_kind::host ? out.data : in.data),
                  comm.context.value()} {}

  /// With `replace`, both directions name one buffer, so the outgoing data is copied first.
  void begin(comm_state& comm, const direction& out, const direction& in, bool replace) {
    const bool sends = check_destination(comm, out.rank, out.tag);
    const bool receives = check_source(comm, in.rank, in.tag);
    if (sends) begin_send(destination{comm, out.rank, out.tag}, out.data, replace && receives);
    if (receives) {
      receive_.emplace(*engine, pattern_for(comm, in.rank, in.tag), in.data).keep_type();
      begin_part(*receive_);
    }
    part_done();
  }

  void cancel() override {
    if (receive_) receive_->cancel();
    // A received message must not be reported as cancelled, so in that case the send continues too,
    // unless an exception is ending the call and nobody will read the status.
    const bool wanted = receive_ && !receive_->outcome.cancelled && std::uncaught_exceptions() == 0;
    if (send_ && !wanted) send_->cancel();
  }

  void check() override {
    if (send_) send_->check();
    if (receive_) receive_->check();
  }

  void explain(wait_account& account) const override {
    if (receive_) receive_->explain(account);
    if (send_) send_->explain(account);
  }

  std::shared_ptr<comm_state> kept;

 private:
  void begin_send(const destination& where, buffer data, bool set_aside) {
    if (where.needs_no_state() && try_send(where.to, where.key, data)) return;
    const message_label label =
        inspecting.checks ? message_label::of(data, false) : message_label{};
    if (set_aside) {
      aside_ = std::make_unique_for_overwrite<std::byte[]>(data.size);
      pack(data, 0, {aside_.get(), data.size});
      data = buffer::of_bytes(aside_.get(), data.size);
    }
    send_.emplace(where.to, where.key, data, false).keep_type();
    send_->label = label;
    send_->context = context;
    begin_part(*send_);
  }

  void begin_part(operation& part) {
    ++unfinished_;
    part.handler = this;
    part.start();
  }

  void completed(operation& /*part*/) noexcept override { part_done(); }

  void part_done() noexcept {
    if (--unfinished_ != 0) return;
    outcome = receive_ ? receive_->outcome : nothing_received;
    if (send_ && !receive_) outcome.cancelled = send_->outcome.cancelled;
    complete();
  }

  int unfinished_ = 1;  ///< `begin` counts as a part.
  std::optional<send_operation> send_;
  std::optional<receive_operation> receive_;
  std::unique_ptr<std::byte[]> aside_;
};

void exchange(comm_state& comm, const direction& out, const direction& in, bool replace,
              status& result) {
  exchange_operation both{comm, out, in};
  {
    const std::scoped_lock held{*both.engine};
    both.begin(comm, out, in, replace);
    both.engine->wait_for(both);
  }
  result = both.outcome;
  both.check();
  if (out.rank == proc_null && in.rank == proc_null) throw_if_revoked(comm.engine, both.context);
}

request start_exchange(comm_state& comm, const direction& out, const direction& in, bool replace) {
  auto both = std::make_unique<exchange_operation>(comm, out, in);
  const std::scoped_lock held{*both->engine};
  both->engine->helper.start();
  both->kept = kept_for_failures(comm);
  both->begin(comm, out, in, replace);
  return request{std::move(both)};
}

}  // namespace

void send_receive(comm_state& comm, const buffer& out, int to, int send_tag, const buffer& in,
                  int from, int receive_tag, status& result) {
  exchange(comm, {out, to, send_tag}, {in, from, receive_tag}, false, result);
}

request start_send_receive(comm_state& comm, const buffer& out, int to, int send_tag,
                           const buffer& in, int from, int receive_tag) {
  return start_exchange(comm, {out, to, send_tag}, {in, from, receive_tag}, false);
}

void send_receive_replace(comm_state& comm, const buffer& data, int to, int send_tag, int from,
                          int receive_tag, status& result) {
  exchange(comm, {data, to, send_tag}, {data, from, receive_tag}, true, result);
}

request start_send_receive_replace(comm_state& comm, const buffer& data, int to, int send_tag,
                                   int from, int receive_tag) {
  return start_exchange(comm, {data, to, send_tag}, {data, from, receive_tag}, true);
}

}  // namespace mpixx::detail
