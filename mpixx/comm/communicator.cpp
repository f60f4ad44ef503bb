// The parts of the native communicator and of its point-to-point calls that are no templates.
#include "mpixx/comm/communicator.hpp"

#include "mpixx/base/fail.hpp"
#include "mpixx/comm/constructors.hpp"
#include "mpixx/comm/runtime.hpp"
#include "mpixx/comm/send_buffer.hpp"

namespace mpixx {

using detail::fail;

communicator communicator::duplicate(info hints) const {
  return communicator{detail::duplicate(state(), std::move(hints))};
}

communicator communicator::split(int color, int key) const {
  return communicator{detail::split(state(), color, key)};
}

communicator communicator::split_shared(int key) const {
  return communicator{detail::split_type(state(), detail::split_kind::shared, key, {})};
}

communicator communicator::create(const mpixx::group& members) const {
  return communicator{detail::create(state(), members)};
}

communicator communicator::create_group(const mpixx::group& members, tag label) const {
  return communicator{detail::create_group(state(), members, label.value)};
}

communicator communicator::create_inter(root local_leader, const communicator& bridge,
                                        to remote_leader, tag label) const {
  return communicator{detail::create_inter(state(), local_leader.rank, bridge.state_.get(),
                                           remote_leader.rank, label.value)};
}

communicator communicator::merge(bool high) const {
  return communicator{detail::merge(state(), high)};
}

void communicator::attach_buffer(std::span<std::byte> memory) const {
  detail::attach_buffer(state().attached_buffer, memory);
}

void communicator::attach_buffer() const {
  detail::attach_buffer(state().attached_buffer, std::nullopt);
}

void communicator::detach_buffer() const { detail::detach_buffer(state().attached_buffer); }

void communicator::abort(int exit_status) const noexcept { detail::runtime::abort(exit_status); }

void communicator::refuse_null() {
  fail(errc::comm,
       "this is the null communicator\n"
       "  split and create give it to the ranks that they leave out: test it with `if (comm)`");
}

const detail::matched_message& message::take() {
  if (!std::exchange(waiting_, false)) fail(errc::request, "this message was already received");
  return matched_;
}

// The sender may be waiting for an answer, which a receive with no room gives.
void message::drop() noexcept {
  try {
    detail::start_receive(matched_, detail::buffer{}).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody wants the message.
  }
}

void detail::refuse_missing_result() {
  fail(errc::request, "this pending operation has no result: get() gives it only once");
}

void detail::refuse_message_size(const status& message, std::size_t bytes, bool repeated) {
  fail(errc::type,
       "rank {} sent {} bytes with tag {}, and the receive's type has {}{} bytes\n"
       "  receive the type that was sent",
       message.source, message.bytes, message.tag, repeated ? "elements of " : "", bytes);
}

}  // namespace mpixx
