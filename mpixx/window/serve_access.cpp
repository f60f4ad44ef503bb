// The target's side of an access that came as a message.
#include <array>
#include <optional>

#include "mpixx/base/fail.hpp"
#include "mpixx/engine/receive.hpp"
#include "mpixx/window/protocol.hpp"
#include "mpixx/window/update.hpp"

namespace mpixx::detail {
namespace {

using owned_bytes = std::unique_ptr<std::byte[]>;

/// A base that counts an access for as long as it is being served.
class being_served {
 public:
  explicit being_served(window_state& window) noexcept : window_{window} {
    ++window.accesses_being_served;
  }
  being_served(const being_served&) = delete;
  being_served& operator=(const being_served&) = delete;

 protected:
  ~being_served() { --window_.accesses_being_served; }

  window_state& window_;
};

/// The message that carries a result, while it cannot be sent at once.
class pending_result final : completion_handler, being_served, public recycled {
 public:
  static void send(window_state& window, peer& to, const envelope& key, const buffer& data,
                   owned_bytes storage = {}) {
    if (try_send(to, key, data)) return;
    (new pending_result{window, to, key, data, std::move(storage)})->send_.start();
  }

  /// For bytes that will not outlast the call.
  static void send_copy(window_state& window, peer& to, const envelope& key,
                        std::span<const std::byte> bytes) {
    if (try_send(to, key, buffer::of_bytes(bytes.data(), bytes.size()))) return;
    auto storage = std::make_unique_for_overwrite<std::byte[]>(bytes.size());
    copy_run(storage.get(), bytes.data(), bytes.size());
    const buffer data = buffer::of_bytes(storage.get(), bytes.size());
    send(window, to, key, data, std::move(storage));
  }

 private:
  pending_result(window_state& window, peer& to, const envelope& key, const buffer& data,
                 owned_bytes storage)
      : being_served{window}, send_{to, key, data, false}, storage_{std::move(storage)} {
    send_.keep_type();
    send_.handler = this;
  }
  void completed(operation& /*finished*/) noexcept override {
    send_.home->end_job_on(send_.failure);
    delete this;
  }

  send_operation send_;
  owned_bytes storage_;
};

class long_put_receive final : completion_handler, being_served, public recycled {
 public:
  static void start(window_state& window, const access_fields& fields, const buffer& target) {
    (new long_put_receive{window, fields, target})->receive_.start();
  }

 private:
  long_put_receive(window_state& window, const access_fields& fields, const buffer& target)
      : being_served{window},
        origin_{fields.origin},
        receive_{window.comm->home, {window.comm->context.value(), origin_, fields.tag}, target} {
    receive_.keep_type();
    receive_.handler = this;
  }
  void completed(operation& /*finished*/) noexcept override {
    receive_.home->end_job_on(receive_.failure);
    notify(window_, origin_, window_action::confirm);
    delete this;
  }

  int origin_;
  receive_operation receive_;
};

/// An access as the target has understood it.
struct arrival {
  window_state& window;
  peer& from;
  window_action action;
  predefined_reduction operation;
  buffer target;  ///< Empty if the access was refused.
  envelope reply_key;

  /// Applies a piece of the data, and stores what it replaces in `before` if that is not null.
  void apply(std::span<const std::byte> piece, std::size_t offset, std::byte* before) const {
    if (target.size == 0 || piece.empty()) return;
    if (action == window_action::put) return unpack(piece, target, offset);
    update(*window.own().locks, operation, piece.data(), piece.size(), target, offset, before);
  }
};

/// A put or an accumulate of any length.
class streamed_update final : public sink, being_served, public recycled {
 public:
  explicit streamed_update(const arrival& access)
      : being_served{access.window},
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
    if (!before_) return;
    const buffer result = buffer::of_bytes(before_.get(), access_.target.size);
    if (access_.operation == predefined_reduction::no_op) {
      update(*access_.window.own().locks, access_.operation, nullptr, result.size, access_.target,
             0, before_.get());
    }
    pending_result::send(window_, access_.from, access_.reply_key, result, std::move(before_));
  }

 private:
  arrival access_;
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

/// The origin has checked a fixed window's bounds; they are checked again because a layout came
/// over the wire. Only the target knows a dynamic window's.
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
  const std::string complaint =
      text("an earlier {}: {}", name_of(static_cast<window_action>(header.variant)), *fault);
  notify_with(window, fields.origin, window_action::refusal, 0,
              std::as_bytes(std::span{complaint}));
  return {};
}

}  // namespace

void serve_access(window_state& window, peer& from, const packet_header& header,
                  std::span<const std::byte> payload) {
  const auto fields = take_front<access_fields>(payload);
  const arrival access{
      .window = window,
      .from = from,
      .action = static_cast<window_action>(header.variant),
      .operation = static_cast<predefined_reduction>(header.detail >> 8),
      .target = locate(window, header, fields),
      .reply_key = {window.comm->routes.at(fields.origin).context, window.comm->rank, fields.tag}};
  const buffer& target = access.target;
  std::array<std::byte, 256> before;

  if (access.action == window_action::get) {
    pending_result::send(window, from, access.reply_key, target);
  } else if (access.action == window_action::long_put) {
    long_put_receive::start(window, fields, target);
  } else if (access.action == window_action::compare_and_swap) {
    if (target.size != 0) swap_if_equal(*window.own().locks, payload, target, before.data());
    pending_result::send_copy(window, from, access.reply_key, {before.data(), target.size});
  } else if (payload.size() == header.size && access.action != window_action::get_accumulate) {
    access.apply(payload, 0, nullptr);
  } else if (payload.size() == header.size && target.size <= before.size()) {
    update(*window.own().locks, access.operation, payload.data(), target.size, target, 0,
           before.data());
    pending_result::send_copy(window, from, access.reply_key, {before.data(), target.size});
  } else {
    from.receive_into(*new streamed_update{access}, header.size, payload);
  }
}

}  // namespace mpixx::detail
