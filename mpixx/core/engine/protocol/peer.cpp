// Cuts messages into packets, and holds those that a link has no room for.
#include "mpixx/core/engine/protocol/peer.hpp"

#include <algorithm>
#include <chrono>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/detail/recycler.hpp"

namespace mpixx::detail {
namespace {

/// The first of the fewest pieces of about one size. Where the link answers each piece in the
/// memory that it came in, a short one would leave most of that memory cold for the next.
std::size_t first_piece(std::size_t bytes, std::size_t longest, std::size_t granule) noexcept {
  if (bytes <= longest) return bytes;
  const std::size_t most = longest / granule;
  const std::size_t granules = (bytes - 1) / granule + 1;
  const std::size_t pieces = (granules - 1) / most + 1;
  return ((granules - 1) / pieces + 1) * granule;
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
    home.end_job(problem);
  }
}

/// Lends a message, or learns what has become of its loan. False while there is nothing new.
bool peer::push_loan(outgoing& message) {
  using enum outgoing::loan_stage;
  if (message.loan == possible) {
    packet_header header = message.header;
    header.kind = static_cast<std::uint8_t>(packet_kind::loan);
    message.begun = outbox_.has_one() && path.lend(header, {message.data.first(), message.left});
    message.loan = message.begun ? open : none;
    return true;
  }
  const loan_state state = path.review_loan(!outbox_.has_one());
  if (state == loan_state::open) return false;
  if (state == loan_state::fetched) message.left = 0;
  message.loan = none;
  return true;
}

/// Sends the next packet of a message, if the link has room.
bool peer::push(outgoing& message) {
  if (message.loan != outgoing::loan_stage::none) return push_loan(message);
  const std::size_t prefix = message.begun ? 0 : message.prefix_size;
  // Gathering is slow, so the receiver should not wait long for its first piece.
  const std::size_t fragment =
      path.fragment_for(message.header.size / (message.data.contiguous ? 1 : 8));
  // A prefix travels alone before long data, which keeps the data's pieces aligned.
  const std::size_t piece = prefix != 0 && prefix + message.left > fragment
                                ? 0
                                : first_piece(message.left, fragment, message.granule);

  const packet_header header = message.begun ? header_of(packet_kind::more) : message.header;
  if (prefix == 0 && message.data.is_host_run()) {
    if (!path.send(header, {displaced(message.data.first(), message.position), piece}))
      return false;
  } else {
    std::byte* space = path.reserve_to_gather(prefix + piece);
    if (space == nullptr) return false;
    copy_run(space, message.prefix.data(), prefix);
    if (piece != 0) pack_or_end_job(message, {space + prefix, piece});
    path.commit(header, prefix + piece, false);
  }
  message.begun = true;
  message.position += piece;
  message.left -= piece;
  return true;
}

/// A few packets at a time, so that in an exchange both directions move together. But a short rest
/// goes at once, or a nonblocking eager send would be left to the helper.
bool peer::turn_ends(const outgoing& message, int packets) const noexcept {
  constexpr int packets_per_turn = 4;
  constexpr std::size_t short_rest = 64 << 10;
  if (message.begun && message.left <= short_rest) return false;
  // Only in the middle of a message each way, so that what arrives cannot hold ours up for ever.
  return packets >= packets_per_turn || (message.begun && message.data.contiguous &&
                                         incoming_left_ != 0 && path.should_read_first());
}

bool peer::flush() {
  int packets = 0;
  while (!outbox_.empty() && !turn_ends(outbox_.front(), packets) && push(outbox_.front())) {
    ++packets;
    if (outbox_.front().left == 0) outbox_.pop().sent();
  }
  return packets != 0;
}

void peer::send(outgoing& message) {
  message.previous = outbox_.empty() ? &message : &outbox_.back();
  outbox_.push(message);
  flush();
  if (backed_up()) home.peers.note_backlog(*this);
}

bool peer::recall(outgoing& message) noexcept {
  if (message.begun || message.previous == nullptr) return false;
  outgoing* const before = std::exchange(message.previous, nullptr);
  message.next->previous = message.next != &message ? before : nullptr;
  outbox_.remove_after(&message == &outbox_.front() ? outbox_.back() : *before);
  return true;
}

void peer::send_copy(const packet_header& header, std::span<const std::byte> fields,
                     std::vector<std::byte> data, outgoing* original) {
  auto* message = new copied_message{std::move(data), original};
  message->prepare(header, fields);
  message->left = message->data.size;
  send(*message);
}

void peer::send_fields(const packet_header& header, std::span<const std::byte> fields) {
  if (!outbox_.empty() || !path.send(header, fields)) send_copy(header, fields, {});
}

void peer::send_overtaking(const packet_header& header, std::span<const std::byte> fields) {
  if (!path.send(header, fields)) send_fields(header, fields);
}

void peer::take_timed(std::span<const std::byte> piece) {
  using clock = std::chrono::steady_clock;
  const bool last = incoming_left_ == 0;
  // The last piece is on the path of the answer, and completes the receive too.
  if (last || !incoming->only_copies()) return incoming->take(piece, last);
  const auto start = clock::now();
  incoming->take(piece, false);
  path.note_copy(incoming_size_, piece.size(), clock::now() - start);
}

void peer::expect_action() {
  ++expected_actions_;
  if (!listed_as_awaited_) home.peers.note_awaited(*this);
}

}  // namespace mpixx::detail
