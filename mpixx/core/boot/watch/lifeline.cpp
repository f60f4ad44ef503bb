// Makes lifelines, checks their greetings, and moves their notes.
#include "mpixx/core/boot/watch/lifeline.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <type_traits>
#include <utility>

#include "mpixx/error.hpp"

namespace mpixx::detail {
namespace {

static_assert(std::has_unique_object_representations_v<watch_record>);

template <class Value>
void append(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

lifeline::lifeline(descriptor socket, const watch_record& own)
    : socket_{std::move(socket)}, expected_{own.password}, reply_{own.answer} {
  watch_for_loss(socket_.get());
}

lifeline::lifeline(descriptor socket, int self, int other, const watch_record& others)
    : socket_{std::move(socket)}, other_{other}, expected_{others.answer} {
  watch_for_loss(socket_.get());
  append(outgoing_, greeting{others.password, self});
  flush();
}

pollfd lifeline::awaited() const noexcept {
  return {socket_.get(), static_cast<short>(outgoing_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
}

void lifeline::send(const lifeline_note& note) { append(outgoing_, note); }

void lifeline::note_outcome(ssize_t count) noexcept {
  if (count > 0 || (count < 0 && errno == EAGAIN) || condition_ != state::open) return;
  condition_ = count == 0 || errno == ECONNRESET || errno == EPIPE ? state::closed : state::silent;
}

void lifeline::flush() noexcept {
  if (outgoing_.empty()) return;
  const ssize_t count = ::send(socket_.get(), outgoing_.data(), outgoing_.size(), MSG_NOSIGNAL);
  note_outcome(count);
  if (count > 0) outgoing_.erase(0, count);
}

void lifeline::check_greeting() {
  greeting said{};
  std::memcpy(&said, incoming_.data(), sizeof said);
  incoming_.erase(0, sizeof said);
  // The comparison takes constant time.
  is_trusted_ = ((said.proof[0] ^ expected_[0]) | (said.proof[1] ^ expected_[1])) == 0;
  if (!is_trusted_) {
    condition_ = state::closed;
  } else if (reply_) {
    other_ = static_cast<int>(said.rank);
    append(outgoing_, greeting{*reply_, 0});
  }
}

std::vector<lifeline_note> lifeline::receive() {
  std::array<char, 4096> piece;
  for (ssize_t count = 1; count > 0;) {
    count = ::recv(socket_.get(), piece.data(), piece.size(), 0);
    note_outcome(count);
    if (count > 0) incoming_.append(piece.data(), count);
    if (is_trusted_ || incoming_.size() < sizeof(greeting)) continue;
    check_greeting();
    if (!is_trusted_) return {};
  }
  std::vector<lifeline_note> notes(is_trusted_ ? incoming_.size() / sizeof(lifeline_note) : 0);
  const std::size_t bytes = notes.size() * sizeof(lifeline_note);
  incoming_.copy(reinterpret_cast<char*>(notes.data()), bytes);
  incoming_.erase(0, bytes);
  return notes;
}

dialer::outcome dialer::advance() {
  for (const deadline now = deadline::clock::now();;) {
    const int result = attempt_ ? attempt_->outcome() : EINPROGRESS;
    if (result == 0) return outcome::connected;
    if (result == ECONNREFUSED) return outcome::refused;
    if (result != EINPROGRESS) attempt_.reset();
    if (now < next_try_) return outcome::pending;
    if (tries_left_ == 0) return outcome::silent;
    next_try_ = now + each_;
    try {
      attempt_.emplace(to_);
      --tries_left_;
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): a lack of descriptors is no evidence.
    }
  }
}

pollfd dialer::awaited() const noexcept {
  return {attempt_ ? attempt_->socket.get() : -1, POLLOUT, 0};
}

}  // namespace mpixx::detail
