// The arguments that only the spawning calls have.
#pragma once

#include "capi/chapters/communicators.hpp"
#include "mpixx/core/boot/published_names.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/dynamic/dynamic.hpp"

namespace mpixx::capi {

using word_list = std::vector<std::string>;

inline std::vector<program> programs_of(const word_list& commands,
                                        const std::vector<word_list>& arguments,
                                        std::span<const int> ranks,
                                        const std::vector<info>& hints) {
  std::vector<program> programs;
  programs.reserve(commands.size());
  for (std::size_t each = 0; each < commands.size(); ++each) {
    programs.push_back({commands[each], arguments[each], ranks[each], hints[each]});
  }
  return programs;
}

/// Spawns a job, which starts whole or not at all. If it fails, only the root knows how many error
/// codes there are.
inline comms::value spawn_programs(comm_state& comm, int root, const std::vector<program>& programs,
                                   int* codes) try {
  auto made = child_of(comm, spawn(comm, root, programs));
  if (codes != MPI_ERRCODES_IGNORE) std::fill_n(codes, made->remote.size(), MPI_SUCCESS);
  return made;
} catch (const error& problem) {
  const bool has_not_started =
      problem.error_class() == errc::spawn || is_fault(problem.error_class());
  if (has_not_started && comm.rank == root && codes != MPI_ERRCODES_IGNORE) {
    for (const program& each : programs) codes = std::fill_n(codes, each.ranks, MPI_ERR_SPAWN);
  }
  throw;
}

/// Gives the parent communicator's handle. One MPI_Comm_free frees it, however often it was asked
/// for.
inline void give_parents(handle_output<comms>& handle) {
  const comms::value& parents = runtime::current()->parents;
  const bool given_before = parents && parents->handle != 0;
  handle = parents;
  if (given_before) comms::table().release(*parents);
}

namespace in {

inline word_list commands(argument<char**> given, int count) { return argv(given, count); }

/// Converts a program's arguments, which end at a null pointer.
inline word_list spawn_argv(argument<char**> given) {
  word_list words;
  for (char** word = given.value; word != MPI_ARGV_NULL && *word != nullptr; ++word) {
    words.emplace_back(*word);
  }
  return words;
}

inline std::vector<word_list> spawn_argvs(argument<char***> given, int count) {
  std::vector<word_list> lists(count);
  for (int each = 0; each < count && given.value != MPI_ARGVS_NULL; ++each) {
    lists[each] = spawn_argv({given.value[each], given.name});
  }
  return lists;
}

inline std::vector<mpixx::info> hints_array(argument<const MPI_Info*> given, int count) {
  std::vector<mpixx::info> all;
  for (MPI_Info each : elements(given, count)) all.push_back(hints({each, given.name}));
  return all;
}

}  // namespace in

namespace out {

inline int* errcodes(argument<int*> given) noexcept { return given.value; }

}  // namespace out
}  // namespace mpixx::capi
