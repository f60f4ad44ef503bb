// Names the variables, and keeps what each handle has counted.
#include "mpixx/core/tool/variables.hpp"

#include <cctype>
#include <cstring>
#include <mutex>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail::tool {
namespace {

using enum category;
using enum variable_class;

constexpr auto variables = std::to_array<performance_variable>({
    {{"messages_sent", messages, "messages that were started"},
     counter,
     &instruments.messages_sent},
    {{"bytes_sent", messages, "the payload of the messages started"},
     aggregate,
     &instruments.bytes_sent},
    {{"messages_arrived", messages, "messages that came, with or without a receive for them"},
     counter,
     &instruments.messages_arrived},
    {{"bytes_arrived", messages, "the payload of the messages that came"},
     aggregate,
     &instruments.bytes_arrived},
    {{"rendezvous_sends", messages, "sends whose data waited for their receive"},
     counter,
     &instruments.rendezvous_requests},
    {{"sends_without_credit", messages, "rendezvous that were due to MPIXX_UNEXPECTED_LIMIT"},
     counter,
     &instruments.rendezvous_for_lack_of_credit},
    {{"unexpected_arrivals", messages, "messages that came before their receive"},
     counter,
     &instruments.unexpected_arrivals},
    {{"unexpected_messages", messages, "messages that wait for a receive"},
     level,
     &instruments.unexpected_messages.level},
    {{"most_unexpected_messages", messages, "the most messages that waited for a receive"},
     high_watermark,
     &instruments.unexpected_messages.level,
     &instruments.unexpected_messages.peak},
    {{"unexpected_bytes", messages, "payload that is held for receives not yet posted"},
     level,
     &instruments.unexpected_bytes.level},
    {{"most_unexpected_bytes", messages, "the most payload that was held for receives"},
     high_watermark,
     &instruments.unexpected_bytes.level,
     &instruments.unexpected_bytes.peak},
    {{"posted_receives", messages, "receives that wait for a message"}, level, nullptr},
    {{"connected_peers", messages, "processes that this one has connected to"},
     level,
     &instruments.peers},
    {{"sleeps", waiting, "how often a waiting rank slept"}, counter, &instruments.sleeps},
    {{"time_asleep", waiting, "the seconds for which a waiting rank slept"},
     timer,
     &instruments.nanoseconds_asleep},
    {{"collective_calls", collectives, "collectives that were set up, in other calls too"},
     counter,
     &instruments.collectives},
    {{"file_reads", files, "ranges of files that were read"}, counter, &instruments.file_reads},
    {{"file_bytes_read", files, "bytes that were read from files"},
     aggregate,
     &instruments.file_bytes_read},
    {{"file_writes", files, "ranges of files that were written"},
     counter,
     &instruments.file_writes},
    {{"file_bytes_written", files, "bytes that were written to files"},
     aggregate,
     &instruments.file_bytes_written},
    {{"rdma_reads", messages, "reads of a peer's memory that the network has completed"},
     counter,
     &instruments.rdma_reads},
    {{"rdma_writes", messages, "writes to a peer's memory that the network has completed"},
     counter,
     &instruments.rdma_writes},
    {{"rdma_atomics", messages, "atomic operations that the network has completed"},
     counter,
     &instruments.rdma_atomics},
});

/// The state of a performance variable's handle.
struct reading_state {
  [[nodiscard]] std::uint64_t source() const noexcept {
    if (variable.source != nullptr) return variable.source->value();
    const lane* const main = lane::current;
    return main != nullptr ? main->posted.size() + main->sides.count_posted() : 0;
  }

  /// Adds what has happened since the last call. `peak` is the highest level in that time.
  void catch_up(std::uint64_t peak = 0) noexcept {
    const std::uint64_t before = std::exchange(seen, source());
    if (variable.kind == level) {
      value = seen;
    } else if (started) {
      value =
          variable.kind == high_watermark ? std::max({value, seen, peak}) : value + seen - before;
    }
  }

  void reset() noexcept { value = variable.kind == high_watermark ? seen : 0; }

  const performance_variable& variable;
  bool started = false;
  std::uint64_t value = 0;
  std::uint64_t seen = 0;
};

using session_state = std::map<handle, reading_state>;

/// Gives access to the handles, and holds their lock for as long as it lives.
struct open_handles {
  session_state& session(handle given) { return find(sessions, given, refusal::invalid_session); }

  /// Updates a handle. Taking a peak resets it, so all handles of that variable are updated too.
  reading_state& up_to_date(reading_state& asked) {
    asked.catch_up();
    if (asked.variable.peak == nullptr) return asked;
    const std::uint64_t peak = asked.variable.peak->take();
    for (auto& [number, readings] : sessions) {
      for (auto& [name, each] : readings) {
        if (&each.variable == &asked.variable) each.catch_up(peak);
      }
    }
    return asked;
  }

  reading_state& reading(handle in, handle given) { return up_to_date(find(session(in), given)); }

  static inline constinit std::mutex guard;
  static inline auto& controls = *new std::map<handle, const control_variable*>;
  static inline auto& sessions = *new std::map<handle, session_state>;
  std::scoped_lock<std::mutex> held{guard};
};

constexpr double nanoseconds_per_second = 1e9;

}  // namespace

int control_variable::length() const {
  return is_number ? 1 : static_cast<int>(value.text().size()) + 1;
}

void control_variable::read(void* to) const {
  if (is_number) {
    const unsigned long long number = value.number();
    std::memcpy(to, &number, sizeof number);
  } else {
    std::memcpy(to, value.text().data(), length());
  }
}

void control_variable::write(const void* from) const {
  if (changed == changes::never) throw refusal{refusal::never_set};
  std::unique_lock<lane> held;
  if (lane::current != nullptr) held = std::unique_lock{*lane::current};
  value.change(*static_cast<const unsigned long long*>(from));
}

std::span<const control_variable> control_variables() {
  static const auto& all = []() -> auto& {
    auto& made = *new std::vector<control_variable>;
    for (const setting_declaration& each : all_settings) {
      const bool is_number =
          !each.default_value.empty() && std::isdigit(each.default_value[0]) != 0;
      made.push_back(
          {{each.variable, settings, each.meaning}, setting{each}, each.changed, is_number});
    }
    return made;
  }();
  return all;
}

handle open_control(int index) {
  const control_variable& variable = item_at(control_variables(), index);
  return open_handles{}.controls.emplace(new_handle(), &variable).first->first;
}

const control_variable& control_of(handle given) { return *find(open_handles{}.controls, given); }

void close_control(handle given) {
  if (open_handles{}.controls.erase(given) == 0) throw refusal{refusal::invalid_handle};
}

std::span<const performance_variable> performance_variables() noexcept { return variables; }

handle open_session() { return open_handles{}.sessions.try_emplace(new_handle()).first->first; }

void close_session(handle session) {
  if (open_handles{}.sessions.erase(session) == 0) throw refusal{refusal::invalid_session};
}

handle open_reading(handle session, int index) {
  open_handles open;
  session_state& readings = open.session(session);
  auto& [made, state] =
      *readings.emplace(new_handle(), reading_state{item_at(variables, index)}).first;
  open.up_to_date(state).reset();
  return made;
}

void close_reading(handle session, handle reading) {
  if (open_handles{}.session(session).erase(reading) == 0) throw refusal{refusal::invalid_handle};
}

void act(handle session, std::optional<handle> reading, action what) {
  open_handles open;
  const auto act_on = [&](reading_state& state) {
    if (what == action::reset) return state.reset();
    state.started = what == action::start;
  };
  if (!reading) {
    for (auto& [name, state] : open.session(session)) act_on(open.up_to_date(state));
    return;
  }
  reading_state& state = open.reading(session, *reading);
  if (state.variable.is_continuous()) {
    throw refusal{what == action::reset ? refusal::not_written : refusal::not_started};
  }
  act_on(state);
}

void read(handle session, handle reading, void* to, bool then_reset) {
  open_handles open;
  reading_state& state = open.reading(session, reading);
  if (then_reset && state.variable.is_continuous()) throw refusal{refusal::not_written};
  if (state.variable.kind == timer) {
    *static_cast<double*>(to) = static_cast<double>(state.value) / nanoseconds_per_second;
  } else {
    *static_cast<unsigned long long*>(to) = state.value;
  }
  if (then_reset) state.reset();
}

void write(handle session, handle reading, const void* from) {
  open_handles open;
  reading_state& state = open.reading(session, reading);
  if (state.variable.is_continuous()) throw refusal{refusal::not_written};
  if (state.variable.kind != timer) {
    state.value = *static_cast<const unsigned long long*>(from);
    return;
  }
  const double seconds = *static_cast<const double*>(from);
  if (!(seconds >= 0 && seconds < 1e10)) fail(errc::arg, "a timer cannot be {} seconds", seconds);
  state.value = static_cast<std::uint64_t>(seconds * nanoseconds_per_second);
}

void free_variable_handles() {
  const open_handles open;
  open.controls.clear();
  open.sessions.clear();
}

}  // namespace mpixx::detail::tool
