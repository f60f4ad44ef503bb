// The parts of the native communicator and of its point-to-point calls that are no templates.
#include "mpixx/comm/communicator.hpp"

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/comm/send_buffer.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/core/dynamic/dynamic.hpp"
#include "mpixx/core/native/last_copy.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx {

using detail::fail;
using detail::observed_call;

// The predefined communicators never end, and `session::world` then costs no allocation.
communicator::communicator(std::shared_ptr<detail::comm_state> state) : state_{std::move(state)} {
  const detail::runtime* const core = detail::runtime::current();
  if (state_ == nullptr || state_ == core->world() || state_ == core->self()) return;
  state_ = detail::last_copy::share(std::move(state_));
}

group communicator::group() const { return state().local; }

group communicator::remote_group() const { return state().remote; }

std::string communicator::name() const { return state().name; }

void communicator::set_name(std::string name) const { state().name = std::move(name); }

info communicator::hints() const { return state().hints; }

void communicator::set_hints(const info& hints) const { state().hints.merge(hints); }

likeness compare(const communicator& left, const communicator& right) {
  return compare(left.state(), right.state());
}

pending<communicator> communicator::start_duplicate(info hints) const {
  const observed_call seen{"start_duplicate"};
  auto [made, completion] = detail::start_duplicate(state(), std::move(hints));
  return {detail::hold_self_contained(std::move(completion)),
          std::make_shared<communicator>(std::move(made))};
}

communicator communicator::split_by_hardware(std::string_view resource, int key) const {
  const observed_call seen{"split_by_hardware"};
  return communicator{detail::split_type(state(), detail::split_kind::hardware_guided, key,
                                         {{"mpi_hw_resource_type", std::string{resource}}})};
}

communicator communicator::duplicate(info hints) const {
  const observed_call seen{"duplicate"};
  return communicator{detail::duplicate(state(), std::move(hints))};
}

communicator communicator::split(int color, int key) const {
  const observed_call seen{"split"};
  return communicator{detail::split(state(), color, key)};
}

communicator communicator::split_shared(int key) const {
  const observed_call seen{"split_shared"};
  return communicator{detail::split_type(state(), detail::split_kind::shared, key, {})};
}

communicator communicator::create(const mpixx::group& members) const {
  const observed_call seen{"create"};
  return communicator{detail::create(state(), members)};
}

communicator communicator::create_group(const mpixx::group& members, tag label) const {
  const observed_call seen{"create_group"};
  return communicator{detail::create_group(state(), members, label.value)};
}

communicator communicator::create_inter(root local_leader, const communicator& bridge,
                                        to remote_leader, tag label) const {
  const observed_call seen{"create_inter"};
  return communicator{detail::create_inter(state(), local_leader.rank, bridge.state_.get(),
                                           remote_leader.rank, label.value)};
}

communicator communicator::merge(bool high) const {
  const observed_call seen{"merge"};
  return communicator{detail::merge(state(), high)};
}

communicator communicator::spawn_listed(std::span<const program> programs, root leader) const {
  const observed_call seen{"spawn"};
  return communicator{detail::spawn(state(), leader.rank, programs)};
}

communicator communicator::accept(std::string_view port_name, root leader) const {
  const observed_call seen{"accept"};
  return communicator{detail::accept(state(), leader.rank, port_name)};
}

communicator communicator::connect(std::string_view port_name, root leader,
                                   const info& hints) const {
  const observed_call seen{"connect"};
  return communicator{detail::connect(state(), leader.rank, port_name, hints)};
}

void communicator::disconnect() {
  const observed_call seen{"disconnect"};
  detail::disconnect(state());
  if (auto& parents = detail::runtime::current()->parents; parents == state_) parents.reset();
  state_.reset();
}

void communicator::attach_buffer(std::span<std::byte> memory) const {
  const observed_call seen{"attach_buffer"};
  detail::attach_buffer(state().attached_buffer, memory);
}

void communicator::attach_buffer() const {
  const observed_call seen{"attach_buffer"};
  detail::attach_buffer(state().attached_buffer, std::nullopt);
}

void communicator::detach_buffer() const {
  const observed_call seen{"detach_buffer"};
  detail::detach_buffer(state().attached_buffer);
}

void communicator::abort(int exit_status) const noexcept { detail::runtime::abort(exit_status); }

void communicator::refuse_null() {
  fail(errc::comm,
       "this is the null communicator\n"
       "  split and create give it to the ranks that they leave out: test it with `if (comm)`");
}

const detail::matched_message& message::take() {
  if (!std::exchange(waiting_, false)) {
    fail(errc::request, "this message was already received");
  }
  return matched_;
}

// The sender may be waiting for an answer, which a receive with no room gives.
void message::drop() noexcept {
  const observed_call seen{"~message"};
  try {
    detail::start_receive(matched_, detail::buffer{}).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody wants the message.
  }
}

void detail::refuse_missing_result() {
  fail(errc::request, "this pending operation has no result: get() gives it only once");
}

void detail::refuse_partial_range() {
  fail(errc::type,
       "the range that this receive makes has members besides its elements, which would be lost\n"
       "  specialise mpixx::type_map for it");
}

void detail::refuse_message_size(const status& message, std::size_t bytes, bool repeated) {
  fail(errc::type,
       "rank {} sent {} bytes with tag {}, and the receive's type has {}{} bytes\n"
       "  receive the type that was sent",
       message.source, message.bytes, message.tag, repeated ? "elements of " : "", bytes);
}

}  // namespace mpixx
