// Sends accesses, and counts them until they are complete.
#include "mpixx/core/rma/remote_access.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/wire.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/rma/completion.hpp"
#include "mpixx/core/rma/rdma/rdma_access.hpp"
#include "mpixx/core/rma/rdma/rdma_locks.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

/// An access that still uses the origin's memory. It has up to two parts: data that goes out, as a
/// stream or as a message, and a result that comes back.
class pending_access final : public failing_operation<window_state>, outgoing, completion_handler {
 public:
  pending_access(window_state& window, peer& to, target_state& target, bool tracked)
      : failing_operation{&to.engine},
        window_{tracked ? window.weak_from_this() : std::weak_ptr<window_state>{}},
        to_{to},
        target_{target},
        tracked_{tracked} {
    ++target.unfinished;
    to.expect_action();
  }

  void expect_result(const envelope& key, const buffer& result) {
    receive_.emplace(*engine, key, result).keep_type();
    begin_part(*receive_);
  }

  void send_message(const envelope& key, const buffer& origin, std::uint32_t own_context) {
    send_.emplace(to_, key, origin, false).keep_type();
    send_->context = own_context;
    begin_part(*send_);
  }

  void stream(const packet_header& first_header, std::span<const std::byte> fields,
              const buffer& origin) {
    type_ = origin.type->share();
    data = origin;
    prepare(first_header, fields);
    // Accumulates apply each piece as it comes, so no element may be cut.
    if (const auto size = origin.type->element_size; size != 0 && granule % size != 0) {
      granule = static_cast<std::uint16_t>(size);
    }
    ++parts_;
    to_.send(*this);
  }

  /// A target that rejects an access sends its error, and then an empty result.
  void check() override {
    failing_operation::check();
    if (!receive_ || receive_->outcome.bytes != 0) return;
    if (const auto window = window_.lock()) {
      const held_lane held{*engine};
      throw_errors(*window);
    }
    fail(errc::rma_range, "the target refused this access, as its address is not attached there");
  }

  /// Counts a finished part. The caller that starts the parts counts as one more.
  void part_done() noexcept {
    if (--parts_ != 0) return;
    --target_.unfinished;
    to_.action_done();
    if (tracked_) {
      complete();
    } else {
      delete this;
    }
  }

 private:
  void begin_part(operation& part) {
    ++parts_;
    part.handler = this;
    part.start();
  }
  void sent() override { part_done(); }
  void completed(operation& /*part*/) noexcept override {
    if (send_ && send_->failure) part_failed(send_->failure);
    if (receive_ && receive_->failure) part_failed(receive_->failure);
    part_done();
  }
  void part_failed(const std::exception_ptr& failure) noexcept {
    engine->end_job_on(failure);
    if (const auto window = window_.lock()) note_failure(*window, failure);
  }

  std::weak_ptr<window_state> window_;
  peer& to_;
  target_state& target_;
  bool tracked_;
  int parts_ = 1;
  std::shared_ptr<const type_state> type_;
  std::optional<receive_operation> receive_;
  std::optional<send_operation> send_;
};

/// The target's type as it travels: an equivalent predefined type if there is one, or else a slot.
struct wire_type {
  unsigned code;
  std::int64_t count;
  std::int64_t shift = 0;  ///< Is added to the access's offset.
};

wire_type describe_type(window_state& window, const place& where) {
  const type_state& type = where.type;
  if (type.element && type.named) return {static_cast<unsigned>(*type.element), where.count};
  const predefined element = type.element.value_or(predefined::byte);
  if (type.dense && state_of(element).dense) {
    return {static_cast<unsigned>(element), where.count * (type.size / state_of(element).size),
            type.true_lower_bound};
  }
  const encoded_type encoded = encode(type);
  // Long layouts share the first slot, which bounds the memory that a target keeps for an origin.
  constexpr std::size_t longest_with_own_slot = 256 << 10;
  const auto slot = static_cast<std::uint16_t>(
      encoded.bytes.size() > longest_with_own_slot ? 0 : 1 + encoded.id % (type_slots - 1));
  auto& known = window.targets[where.rank].known_types;
  if (!known) known = std::make_unique<std::array<std::uint64_t, type_slots>>();
  if (std::exchange((*known)[slot], encoded.id) != encoded.id) {
    notify_with(window, where.rank, window_action::define_type, slot, encoded.bytes);
  }
  return {first_slot_code + slot, where.count};
}

/// The fixed fields of an access, and the operands after them.
class access_prefix {
 public:
  access_prefix(const access_fields& fields, std::span<const std::byte> operands) noexcept
      : size_{sizeof fields + operands.size()} {
    std::memcpy(bytes_.data(), &fields, sizeof fields);
    copy_run(bytes_.data() + sizeof fields, operands.data(), operands.size());
  }
  [[nodiscard]] std::span<const std::byte> get() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::array<std::byte, sizeof(access_fields) + 2 * largest_compared> bytes_;
  std::size_t size_;
};

void expect_acknowledgement(window_state& window, int rank) {
  ++window.targets[rank].unacknowledged;
  expect_answer(window, rank);
}

/// Counts an update that needs a flush, and says whether it is to be its own. Programs tend to send
/// as many before each flush, and the last one then saves that packet. MPI_Win_complete needs none.
bool doubles_as_flush(window_state& window, int rank) {
  target_state& target = window.targets[rank];
  const bool seems_last = !window.started && ++target.updates == target.updates_before;
  target.unflushed = !seems_last;
  if (seems_last) expect_acknowledgement(window, rank);
  return seems_last;
}

/// Carries out a long get with one copy and without the target's help, if the link can.
bool try_read(const transport_set& transports, const target_state& target, link& path,
              const remote_access& access) {
  // A short get is not worth a system call, even on a link that reads all of its messages.
  const std::size_t shortest = std::max<std::size_t>(16 << 10, path.limits().smallest_get);
  const type_state& type = access.where.type;
  const std::int64_t bytes = access.where.count * type.size;
  // A get that is a message comes after this origin's earlier updates, and a read must too.
  const bool is_quiet = !target.unflushed && target.unacknowledged == 0 && target.unfinished == 0;
  if (access.action != window_action::get || std::cmp_less(bytes, shortest) || !type.dense ||
      !is_quiet || target.remote_address == 0 || !access.result.is_host_run() ||
      !transports.on_this_machine(path.other())) {
    return false;
  }
  const auto& has_withdrawn =
      transports.local().control_block_of(path.other().rank).has_withdrawn_window;
  if (has_withdrawn || !path.read(target.remote_address + access.offset + type.true_lower_bound,
                                  {access.result.first(), static_cast<std::size_t>(bytes)})) {
    return false;
  }
  // Pairs with the fence in `withdraw_memory`, after which the memory may hold anything.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return !has_withdrawn;
}

}  // namespace

void acquire_lock(window_state& window, int rank) {
  target_state& target = window.targets[rank];
  if (target.is_cut_off) return target.right.store(access_right::requested);
  if (target.right.load(std::memory_order_relaxed) != access_right::requested) {
    target.right.store(access_right::requested, std::memory_order_relaxed);
    const bool skips_queue = may_skip_queue(window, target.lock);
    if (window.rdma && target.locks == nullptr && try_claim(window, rank, skips_queue)) {
      return target.right.store(access_right::claimed, std::memory_order_relaxed);
    }
    expect_answer(window, rank);
    notify(window, rank, skips_queue ? window_action::lock_ahead : window_action::lock,
           target.lock);
  }
  window.comm->engine.wait_until(
      [&] {
        return target.right.load(std::memory_order_relaxed) != access_right::requested ||
               is_obstructed(window, rank);
      },
      [&](wait_account& account) {
        account.for_event(text("the lock of the window's rank {}, which is held", rank));
      });
}

void request_acknowledgement(window_state& window, int rank) {
  target_state& target = window.targets[rank];
  if (target.updates != 0) target.updates_before = std::exchange(target.updates, 0);
  if (!std::exchange(target.unflushed, false)) return;
  expect_acknowledgement(window, rank);
  notify(window, rank, window_action::flush);
}

void send_access(window_state& window, const remote_access& access, request* tracker) {
  comm_state& comm = *window.comm;
  const int rank = access.where.rank;
  target_state& target = window.targets[rank];
  const std::scoped_lock held{comm.engine};
  await_lock(window, rank);
  if (drops_access(window, rank, tracker)) return;
  peer& to = peer_of(window, rank);
  if (try_read(window.comm->engine.transports, target, to.path, access)) return;
  const bool is_started = window.rdma && try_rdma(window, access, tracker);
  if (!std::exchange(target.listed, true)) window.busy_targets.push_back(rank);
  // The target may have been cut off while `try_rdma` waited.
  if (is_started || drops_access(window, rank, tracker)) return;

  const bool is_long =
      access.action == window_action::put && access.origin.size > comm.engine.eager_limit;
  const bool has_result = access.result.size != 0;
  // A rank's results and its long puts have the same source, so their tags must differ.
  const auto tag = static_cast<int>((window.accesses++ << 1 | (is_long ? 1 : 0)) & 0x7fff'ffff);
  const wire_type type = describe_type(window, access.where);
  const access_prefix prefix{{.count = type.count, .origin = comm.rank, .tag = tag},
                             access.operands};
  packet_header header =
      window_header(window, rank, is_long ? window_action::long_put : access.action,
                    static_cast<std::uint64_t>(access.offset) + type.shift);
  header.detail =
      static_cast<std::uint16_t>(type.code | static_cast<unsigned>(access.operation) << 8);
  header.size = is_long ? 0 : access.origin.size;

  // An access with a result needs no flush, and neither does a long put, which is acknowledged.
  if (!has_result && !is_long && doubles_as_flush(window, rank)) header.detail |= flush_bit;
  const bool sent = !is_long && to.try_send(header, prefix.get(), access.origin, true);
  if (sent && !has_result) return;

  auto* pending = new pending_access{window, to, target, tracker != nullptr};
  if (tracker != nullptr) *tracker = request{std::unique_ptr<operation>{pending}};
  if (has_result) pending->expect_result({comm.context.value(), rank, tag}, access.result);
  if (is_long) {
    expect_acknowledgement(window, rank);
    to.send_fields(header, prefix.get());
    pending->send_message({header.context, comm.rank, tag}, access.origin, comm.context.value());
  } else if (!sent) {
    pending->stream(header, prefix.get(), access.origin);
  }
  pending->part_done();
}

}  // namespace mpixx::detail
