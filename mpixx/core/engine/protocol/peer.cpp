// Cuts messages into packets, and holds those that a link has no room for.
#include "mpixx/core/engine/protocol/peer.hpp"

#include <algorithm>

#include "mpixx/core/base/memory/recycler.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

/// Gives the size of the first piece, when `bytes` are cut into the fewest pieces of about one
/// size. A link may reuse a piece's buffer for the answer, and a short piece would leave most of
/// that buffer out of the cache.
std::size_t first_piece(std::size_t bytes, std::size_t longest, std::size_t granule) noexcept {
  if (bytes <= longest) return bytes;
  const std::size_t most = longest / granule;
  const std::size_t granules = (bytes - 1) / granule + 1;
  const std::size_t pieces = (granules - 1) / most + 1;
  return ((granules - 1) / pieces + 1) * granule;
}

/// A flush sends a few short messages or one fragment of a long one, so that both directions of an
/// exchange move together. A short rest goes at once, or a nonblocking eager send would be left to
/// the helper thread.
bool turn_ends(const outgoing& message, int packets) noexcept {
  constexpr int packets_per_turn = 4;
  constexpr std::size_t short_rest = 64 << 10;
  if (!message.begun) return packets >= packets_per_turn;
  return packets != 0 && message.left > short_rest;
}

void drop(outgoing& message) {
  message.begun = true;
  message.sent();
}

class copied_message final : public outgoing, public recycled {
 public:
  copied_message(std::vector<std::byte> bytes, outgoing* original) noexcept
      : bytes_{std::move(bytes)}, original_{original} {
    data = buffer::of_bytes(bytes_.data(), bytes_.size());
  }

  void sent() override {
    if (original_ != nullptr) original_->sent();
    delete this;
  }

 private:
  std::vector<std::byte> bytes_;
  outgoing* original_;
};

}  // namespace

/// Only device memory can fail to be read, and a message that has begun cannot be taken back.
inline void peer::pack_or_end_job(const outgoing& message, std::span<std::byte> to) noexcept {
  try {
    pack(message.data, message.position, to);
  } catch (const std::exception& problem) {
    engine.end_job(problem);
  }
}

/// Sends the next packet of a message, if the link has room.
bool peer::push(outgoing& message) {
  const std::size_t prefix = message.begun ? 0 : message.prefix_size;
  // Gathering is slow, so the receiver should not wait long for its first piece.
  const std::size_t fragment =
      path.limits().fragment_for(message.header.size / (message.data.contiguous ? 1 : 8));
  // A prefix travels alone before long data, which keeps the data's pieces aligned.
  const std::size_t piece = prefix != 0 && prefix + message.left > fragment
                                ? 0
                                : first_piece(message.left, fragment, message.granule);

  std::byte* const space = path.reserve(prefix + piece);
  if (space == nullptr) return false;
  copy_run(space, message.prefix.data(), prefix);
  if (piece != 0) pack_or_end_job(message, {space + prefix, piece});
  // Short synchronous messages, which are requests with data, may share datagrams as eager ones do.
  const bool may_batch =
      piece != 0 && message.header.kind == static_cast<int>(packet_kind::rendezvous_request);
  path.commit(message.begun ? header_of(packet_kind::more) : message.header, prefix + piece,
              may_batch);
  message.begun = true;
  message.position += piece;
  message.left -= piece;
  return true;
}

bool peer::flush() {
  int packets = 0;
  while (!outbox_.empty() && !turn_ends(outbox_.front(), packets) && push(outbox_.front())) {
    ++packets;
    if (outbox_.front().left == 0) outbox_.pop().sent();
  }
  return packets != 0;
}

void peer::give_up() noexcept {
  path.abandon();
  while (!outbox_.empty()) drop(outbox_.pop());
  if (std::exchange(incoming_left_, 0) != 0) incoming->cut_off();
}

void peer::send(outgoing& message) {
  if (is_lost) [[unlikely]] {
    return drop(message);
  }
  message.previous = outbox_.empty() ? &message : &outbox_.back();
  outbox_.push(message);
  flush();
  if (has_backlog()) engine.peers.note_backlog(*this);
}

bool peer::recall(outgoing& message) noexcept {
  if (message.begun || message.previous == nullptr) return false;
  outgoing* const before = std::exchange(message.previous, nullptr);
  message.next->previous = message.next != &message ? before : nullptr;
  outbox_.remove_after(&message == &outbox_.front() ? outbox_.back() : *before);
  return true;
}

void peer::send_copy(const packet_header& header, std::vector<std::byte> data, outgoing* original) {
  auto* message = new copied_message{std::move(data), original};
  message->prepare(header, {});
  message->left = message->data.size;
  send(*message);
}

bool peer::try_send_fields(const packet_header& header, std::span<const std::byte> fields) {
  if (is_lost) return true;
  std::byte* const space = path.reserve(fields.size());
  if (space == nullptr) return false;
  copy_run(space, fields.data(), fields.size());
  path.commit(header, fields.size(), false);
  return true;
}

void peer::send_fields(const packet_header& header, std::span<const std::byte> fields) {
  if (!outbox_.empty() || !try_send_fields(header, fields)) {
    send_copy(header, {fields.begin(), fields.end()});
  }
}

void peer::send_overtaking(const packet_header& header, std::span<const std::byte> fields) {
  if (!try_send_fields(header, fields)) send_fields(header, fields);
}

void peer::expect_action() {
  ++expected_actions_;
  if (!listed_as_awaited_) engine.peers.note_awaited(*this);
}

}  // namespace mpixx::detail
