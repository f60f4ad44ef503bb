// The target's side of an access that came as a message.
#include <array>
#include <optional>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/engine/protocol/self_owned.hpp"
#include "mpixx/core/rma/protocol.hpp"
#include "mpixx/core/rma/update.hpp"

namespace mpixx::detail {
namespace {

using owned_bytes = std::unique_ptr<std::byte[]>;

/// Keeps an access counted in `accesses_being_served` for as long as the guard lives.
using serving_guard =
    std::unique_ptr<window_state,
                    decltype([](window_state* window) { --window->accesses_being_served; })>;
serving_guard being_served(window_state& window) noexcept {
  ++window.accesses_being_served;
  return serving_guard{&window};
}

void send_result(window_state& window, peer& to, const envelope& key, const buffer& data,
                 owned_bytes storage = {}) {
  if (try_send(to, key, data)) return;
  auto sending = make_self_owned<send_operation>(
      [served = being_served(window), storage = std::move(storage)](const send_operation& sent) {
        sent.engine->end_job_on(sent.failure);
      },
      to, key, data, false);
  sending->keep_type();
  sending->context = window.comm->context.value();
  sending.release()->start();
}

/// Sends a result whose bytes will not outlast this call.
void send_copy_of_result(window_state& window, peer& to, const envelope& key,
                         std::span<const std::byte> bytes) {
  if (try_send(to, key, buffer::of_bytes(bytes.data(), bytes.size()))) return;
  auto storage = std::make_unique_for_overwrite<std::byte[]>(bytes.size());
  copy_run(storage.get(), bytes.data(), bytes.size());
  const buffer data = buffer::of_bytes(storage.get(), bytes.size());
  send_result(window, to, key, data, std::move(storage));
}

void receive_long_put(window_state& window, const access_fields& fields, const buffer& target) {
  auto receiving = make_self_owned<receive_operation>(
      [served = being_served(window), origin = fields.origin](const receive_operation& received) {
        received.engine->end_job_on(received.failure);
        if (!received.failure) notify(*served, origin, window_action::acknowledge);
      },
      window.comm->engine, envelope{window.comm->context.value(), fields.origin, fields.tag},
      target);
  receiving->keep_type();
  receiving.release()->start();
}

/// An access as the target has decoded it.
struct incoming_access {
  window_state& window;
  peer& from;
  window_action action;
  predefined_reduction operation;
  buffer target;  ///< Empty if the access was rejected.
  envelope reply_key;
  int origin;
  bool is_flush;

  /// Applies a piece of the data, and stores what it replaces in `before` if that is not null.
  void apply(std::span<const std::byte> piece, std::size_t offset, std::byte* before) const {
    if (target.size == 0 || piece.empty() || window.is_revoked) return;
    if (action == window_action::put) return unpack(piece, target, offset);
    update(*window.own().locks, operation, piece.data(), piece.size(), target, offset, before);
  }

  void acknowledge_if_asked() const {
    if (is_flush) notify(window, origin, window_action::acknowledge);
  }
};

/// Applies a put or an accumulate that arrives in several packets.
class streamed_update final : public sink, public recycled {
 public:
  explicit streamed_update(const incoming_access& access)
      : served_{being_served(access.window)},
        access_{access},
        type_{access.target.type->share()},
        before_{access.action == window_action::get_accumulate
                    ? std::make_unique_for_overwrite<std::byte[]>(access.target.size)
                    : nullptr} {}

  void take(std::span<const std::byte> piece, bool last) override {
    access_.apply(piece, offset_, before_ ? displaced(before_.get(), offset_) : nullptr);
    offset_ += std::ssize(piece);
    if (!last) return;
    const std::unique_ptr<streamed_update> self{this};
    if (access_.window.is_revoked) return;
    if (!before_) return access_.acknowledge_if_asked();
    const buffer result = buffer::of_bytes(before_.get(), access_.target.size);
    if (access_.operation == predefined_reduction::no_op) {
      update(*access_.window.own().locks, access_.operation, nullptr, result.size, access_.target,
             0, before_.get());
    }
    send_result(*served_, access_.from, access_.reply_key, result, std::move(before_));
  }
  void cut_off() noexcept override { delete this; }

 private:
  serving_guard served_;
  incoming_access access_;
  std::shared_ptr<const type_state> type_;
  owned_bytes before_;
  std::int64_t offset_ = 0;
};

const type_state& type_named(window_state& window, int origin, unsigned code) {
  if (code < predefined_count) return state_of(static_cast<predefined>(code));
  const auto& known = window.origin_types[origin].at(code - first_slot_code);
  if (!known) fail(errc::intern, "rank {} used a datatype that it has not described", origin);
  return *known;
}

/// Returns why an access is out of range, if it is. A fixed window's bounds are checked again
/// because the layout came over the wire. Only the target knows a dynamic window's regions.
std::optional<std::string> find_fault(window_state& window, std::int64_t offset, std::int64_t count,
                                      const type_state& type) {
  if (window.flavor == window_flavor::dynamic) {
    const auto missing = window.regions.find_unattached(offset, count, type);
    if (missing) return window.regions.explain(*missing, window.comm->rank);
  } else if (!fits(window.own(), offset, count, type)) {
    return text("the access is outside the window of rank {}", window.comm->rank);
  }
  return std::nullopt;
}

buffer locate(window_state& window, const packet_header& header, const access_fields& fields) {
  const type_state& type = type_named(window, fields.origin, header.detail & 0xffU);
  const auto offset = static_cast<std::int64_t>(header.word);
  const auto fault = find_fault(window, offset, fields.count, type);
  if (!fault) [[likely]] {
    return {displaced(window.own().base, offset), fields.count, type};
  }
  const std::string message =
      text("an earlier {}: {}", name_of(static_cast<window_action>(header.variant)), *fault);
  notify_with(window, fields.origin, window_action::remote_error, 0,
              std::as_bytes(std::span{message}));
  return {};
}

}  // namespace

void serve_access(window_state& window, peer& from, const packet_header& header,
                  std::span<const std::byte> payload) {
  const auto fields = take_front<access_fields>(payload);
  const incoming_access access{
      .window = window,
      .from = from,
      .action = static_cast<window_action>(header.variant),
      .operation = static_cast<predefined_reduction>((header.detail & ~flush_bit) >> 8),
      .target = locate(window, header, fields),
      .reply_key = {window.comm->routes.at(fields.origin).context, window.comm->rank, fields.tag},
      .origin = fields.origin,
      .is_flush = (header.detail & flush_bit) != 0};
  const buffer& target = access.target;
  std::array<std::byte, 256> before;

  if (access.action == window_action::get) {
    send_result(window, from, access.reply_key, target);
  } else if (access.action == window_action::long_put) {
    receive_long_put(window, fields, target);
  } else if (access.action == window_action::compare_and_swap) {
    if (target.size != 0) swap_if_equal(*window.own().locks, payload, target, before.data());
    send_copy_of_result(window, from, access.reply_key, {before.data(), target.size});
  } else if (payload.size() == header.size && access.action != window_action::get_accumulate) {
    access.apply(payload, 0, nullptr);
    access.acknowledge_if_asked();
  } else if (payload.size() == header.size && target.size <= before.size()) {
    update(*window.own().locks, access.operation, payload.data(), target.size, target, 0,
           before.data());
    send_copy_of_result(window, from, access.reply_key, {before.data(), target.size});
  } else {
    from.receive_into(*new streamed_update{access}, header.size, payload);
  }
}

}  // namespace mpixx::detail
