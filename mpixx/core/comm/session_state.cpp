// Reads a session's hints, and finds its process sets.
#include "mpixx/core/comm/session_state.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/send_buffer.hpp"
#include "mpixx/gpu/detail/memory_kind.hpp"

namespace mpixx::detail {
namespace {

constexpr std::string_view world_set = "mpi://WORLD";
constexpr std::string_view self_set = "mpi://SELF";
constexpr std::array all_sets{world_set, self_set};

struct named_level {
  thread_level level;
  std::string_view name;
};

constexpr auto levels = std::to_array<named_level>({
    {thread_level::single, "MPI_THREAD_SINGLE"},
    {thread_level::funneled, "MPI_THREAD_FUNNELED"},
    {thread_level::serialized, "MPI_THREAD_SERIALIZED"},
    {thread_level::multiple, "MPI_THREAD_MULTIPLE"},
});

thread_level level_in(const info& hints) {
  const std::string_view name = hints.get("thread_level").value_or(levels.back().name);
  const auto* const found = std::ranges::find(levels, name, &named_level::name);
  if (found == levels.end()) {
    fail(errc::arg, "the hint thread_level is \"{}\", but must name an MPI_THREAD_ constant", name);
  }
  return found->level;
}

}  // namespace

session_state::session_state(const info& hints)
    : level{level_in(hints)}, core{runtime::acquire(level_of_process(), runtime_user::session)} {}

void session_state::close() {
  if (attached_buffer) detach_buffer(attached_buffer);
  core.release(runtime_user::session);
}

info session_state::hints() const {
  return {
      {"thread_level", std::string{std::ranges::find(levels, level, &named_level::level)->name}},
      {"mpi_memory_alloc_kinds", std::string{memory_allocation_kinds}}};
}

group session_state::members_of(std::string_view process_set) {
  group members = detail::members_of(core, process_set);
  members.session = shared_from_this();
  return members;
}

bool same_but_for_case(std::string_view left, std::string_view right) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::equal(left, right, {}, lower, lower);
}

const group* find_process_set(const runtime& core, std::string_view name) {
  if (same_but_for_case(name, world_set)) return &core.world()->local;
  return same_but_for_case(name, self_set) ? &core.self()->local : nullptr;
}

group members_of(const runtime& core, std::string_view process_set) {
  if (const group* const members = find_process_set(core, process_set)) return *members;
  fail(errc::arg, "there is no process set \"{}\"\n  there are {} and {}", process_set, world_set,
       self_set);
}

std::span<const std::string_view> process_sets() noexcept { return all_sets; }

std::string_view process_set_at(int index) {
  if (index < 0 || index >= std::ssize(all_sets)) {
    fail(errc::arg, "there is no process set number {}: there are {}", index, all_sets.size());
  }
  return all_sets[index];
}

}  // namespace mpixx::detail
