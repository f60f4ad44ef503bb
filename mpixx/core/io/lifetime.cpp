// The collective calls on a file that move no data.
#include "mpixx/core/io/lifetime.hpp"

#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <ranges>
#include <string>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/comm/session_state.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/io/collective/agreement.hpp"
#include "mpixx/core/io/pointers.hpp"
#include "mpixx/core/rma/closing.hpp"
#include "mpixx/core/rma/failures.hpp"
#include "mpixx/window/detail/epochs.hpp"
#include "mpixx/window/detail/lifetime.hpp"

namespace mpixx::detail {
namespace {

constexpr std::string_view sync_hint = "mpixx_sync_on_close";

void check_mode(int mode) {
  using namespace file_mode;  // NOLINT(google-build-using-namespace)
  const auto refuse = [](std::string_view rule) { fail(errc::amode, "the access mode {}", rule); };
  if (!std::has_single_bit(static_cast<unsigned>(mode & (read_only | read_write | write_only)))) {
    refuse("needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
  }
  if ((mode & read_only) != 0 && (mode & (create | exclusive)) != 0) {
    refuse("cannot have MPI_MODE_CREATE or MPI_MODE_EXCL with MPI_MODE_RDONLY");
  }
  if ((mode & read_write) != 0 && (mode & sequential) != 0) {
    refuse("cannot have MPI_MODE_SEQUENTIAL with MPI_MODE_RDWR");
  }
}

std::optional<std::int64_t> number_in(const info& hints, std::string_view key, int base = 10) {
  const auto number = parse_integer<std::int64_t>(hints.get(key).value_or(""), base);
  return number > 0 ? number : std::nullopt;
}

unsigned permissions_in(const info& hints) {
  return number_in(hints, "file_perm", 8).value_or(0666) & 07777;
}

/// Reads ROMIO's `cb_config_list` in its usual form, `*:COUNT`, which gives each host so many
/// aggregators.
std::int64_t aggregators_for_each_host(const info& hints) {
  const std::string_view list = hints.get("cb_config_list").value_or("");
  return list.starts_with("*:") ? parse_integer<std::int64_t>(list.substr(2)).value_or(0) : 0;
}

void take_hints(file_state& file, const info& given) {
  info& asked = file.asked_for;
  for (const char* key : {"cb_nodes", "cb_buffer_size", "striping_unit"}) {
    if (number_in(given, key)) asked.set(key, *given.get(key));
  }
  if (aggregators_for_each_host(given) > 0) {
    asked.set("cb_config_list", *given.get("cb_config_list"));
    file.hints.set("cb_config_list", *given.get("cb_config_list"));
  }
  // Where the file system names no stripes, the hint still aligns the chunks.
  striping stripes = file.stripes;
  if (stripes.unit == 0) stripes.unit = number_in(asked, "striping_unit").value_or(0);
  file.plan = plan_aggregation({.aggregators = number_in(asked, "cb_nodes").value_or(0),
                                .for_each_host = aggregators_for_each_host(asked),
                                .buffer_size = number_in(asked, "cb_buffer_size").value_or(0)},
                               stripes, file.hosts);
  for (const auto& [key, value] : {std::pair{"cb_nodes", file.plan.aggregators},
                                   {"cb_buffer_size", file.plan.chunk_size},
                                   {"striping_unit", stripes.unit},
                                   {"striping_factor", stripes.servers}}) {
    if (value != 0) file.hints.set(key, std::to_string(value));
  }

  const auto take_word = [&](std::string_view key, std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      if (same_but_for_case(given.get(key).value_or(""), word)) file.hints.set(key, word);
    }
    return std::string{file.hints.get(key).value_or("")};
  };
  const bool may_buffer = take_word("collective_buffering", {"true", "false"}) == "true";
  const auto take_buffering = [&](std::string_view key) {
    const std::string word = take_word(key, {"enable", "disable", "automatic"});
    if (word == "enable") return buffering::always;
    return word != "disable" && may_buffer ? buffering::if_worthwhile : buffering::never;
  };
  file.plan.reads = take_buffering("romio_cb_read");
  file.plan.writes = take_buffering("romio_cb_write");
  file.storage.set_sync_on_close(take_word(sync_hint, {"true", "false"}) == "true" &&
                                 !file.has(file_mode::delete_on_close));
}

/// A job knows only its own hosts, so all ranks count as one host's if there are several jobs.
std::vector<int> hosts_of(const comm_state& comm) {
  std::vector<int> hosts(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    const process_id member = comm.local.member(rank);
    if (member.job != comm.engine.self().job) return std::vector<int>(comm.size());
    hosts[rank] = comm.engine.transports.processes().machine_of(member.rank);
  }
  return hosts;
}

/// A process of another job counts as one of this host, since its host is not known.
bool spans_hosts(const comm_state& comm) {
  return std::ranges::any_of(std::views::iota(0, comm.size()), [&](int rank) {
    const process_id member = comm.local.member(rank);
    return member.job == comm.engine.self().job && !comm.engine.transports.on_this_machine(member);
  });
}

/// Opens the file and returns where its pointers start. Rank 0 goes first, and alone creates it.
std::int64_t open_everywhere(comm_state& comm, file_state& file, const info& hints) {
  int flags = file.has(file_mode::read_only) ? O_RDONLY : O_RDWR;
  if (file.has(file_mode::write_only)) flags = O_WRONLY;
  const int exclusive = file.has(file_mode::exclusive) ? O_EXCL : 0;
  const int creation = file.has(file_mode::create) ? O_CREAT : 0;
  run_collectively(comm, file.storage, [&] {
    if (comm.rank != 0) return;
    const bool alone = file.has(file_mode::unique_open) && comm.size() == 1;
    const striping wanted{number_in(hints, "striping_unit").value_or(0),
                          number_in(hints, "striping_factor").value_or(0)};
    const auto first_server = parse_integer(hints.get("start_iodevice").value_or(""));
    const bool stripes_it = creation != 0 && (wanted != striping{} || first_server);
    file.storage.open(flags | (creation != 0 ? creation | exclusive : 0) |
                          (stripes_it ? flags_for_own_striping() : 0),
                      permissions_in(hints), alone ? sharing::none : sharing::possible);
    if (stripes_it) set_striping(file.storage.number(), wanted, first_server.value_or(-1));
    file.stripes = striping_of(file.storage.number());
  });
  collective::run(comm,
                  collective::broadcast{buffer::of_bytes(&file.stripes, sizeof file.stripes)});
  std::int64_t start = 0;
  run_collectively(comm, file.storage, [&] {
    if (comm.rank != 0) file.storage.open(flags, 0, sharing::certain);
    if (flags != O_RDONLY && spans_hosts(comm)) file.storage.require_sharing_between_hosts();
    if (file.has(file_mode::append)) start = file.storage.size();
  });
  return start;
}

/// Resizes or preallocates. Comparing the sizes also waits for every rank's earlier accesses.
void change_size(file_state& file, std::int64_t size, void (system_file::*change)(std::int64_t)) {
  check_random_access(file);
  check_direction(file, direction::write);
  finish_accesses(file);
  if (file.storage.uses_client_cache()) file.storage.flush_cache();
  require_same(file.comm(), size, "the size");
  if (size < 0) fail(errc::arg, "the size {} is negative", size);
  run_collectively(file, [&] {
    if (file.comm().rank != 0) return;
    (file.storage.*change)(size);
    file.storage.flush_cache();
  });
  if (file.comm().rank != 0) file.storage.flush_cache();
}

std::int64_t displacement_for(file_state& file, std::optional<std::int64_t> given) {
  if (file.has(file_mode::sequential) == given.has_value()) {
    fail(errc::arg,
         "the displacement must be MPI_DISPLACEMENT_CURRENT if the file was opened with "
         "MPI_MODE_SEQUENTIAL, and only then");
  }
  return given ? *given : byte_offset_of(file, advance(file, positioning::shared, 0));
}

/// Has the first survivor delete the file. It may fail meanwhile, so the others wait to hear that
/// one has tried.
void delete_once(file_state& file, parting met, collective_error& outcome) {
  comm_state& comm = file.comm();
  const auto is_first = [&] {
    const std::scoped_lock held{comm.engine};
    review_faults(*file.shared_pointer);
    const std::vector<int>& failed = file.shared_pointer->failed;
    return std::ranges::lower_bound(failed, comm.rank) - failed.begin() == comm.rank;
  };
  const auto remove = [&] {
    try {
      file.storage.remove();
    } catch (const error& problem) {
      if (comm.rank == 0 || problem.error_class() != errc::no_such_file) throw;
    }
  };
  for (bool is_due = true; is_due;) {
    const bool tries = is_first();
    if (tries) outcome.attempt(remove);
    is_due = met == parting::agreement && survivors_agree(comm, !tries);
  }
}

}  // namespace

std::shared_ptr<file_state> open_file(comm_state& comm, std::string_view name, int mode,
                                      const info& hints) {
  if (comm.is_inter()) fail(errc::comm, "a file cannot be opened over an intercommunicator");
  require_same(comm, mode & ~file_mode::create, "the access mode");
  if (checks_for(check_kind::standard)) {
    int first_mode = mode;
    collective::run(comm, collective::broadcast{buffer::of_bytes(&first_mode, sizeof first_mode)});
    if (mode != first_mode) tolerate("this rank and rank 0 differ in MPI_MODE_CREATE");
  }
  check_mode(mode);
  const bool syncs = setting{"MPIXX_SYNC_ON_CLOSE"}.one_of({"0", "1"}) == "1";
  auto file = std::make_shared<file_state>(name, mode);
  file->hosts = hosts_of(comm);
  const std::int64_t start = open_everywhere(comm, *file, hints);

  const window_part pointer{.size = comm.rank == 0 ? std::int64_t{sizeof(std::int64_t)} : 0};
  file->shared_pointer = make_window(comm, window_flavor::allocate, pointer, {});
  // A rank that has the window must close it with the others, so the file is open from here on.
  despite_failures([&] { lock(*file->shared_pointer, lock_type::shared, 0, assertion::no_check); });
  despite_failures([&] { reset_pointers(*file, start); });

  file->hints = {{"collective_buffering", "true"},
                 {std::string{sync_hint}, syncs ? "true" : "false"},
                 {"mpi_memory_alloc_kinds", std::string{memory_allocation_kinds}}};
  if (!name.empty() && name.size() <= info::longest_value) file->hints.set("filename", name);
  if (file->has(file_mode::create))
    file->hints.set("file_perm", text("{:04o}", permissions_in(hints)));
  take_hints(*file, hints);
  return file;
}

// A rank closes its descriptor before it meets the others, so that all see its data afterwards.
void close_file(file_state& file) {
  check_may_close(file);
  request unended = std::move(file.split.pending);
  finish_accesses(file);
  collective_error outcome{file.comm().rank};
  outcome.attempt([&] { file.storage.close(); });
  despite_failures([&] { unlock(*file.shared_pointer, 0); });
  const parting met = part_from(*file.shared_pointer);
  const bool deletes = file.has(file_mode::delete_on_close);
  if (deletes) delete_once(file, met, outcome);
  try {
    collective::run(file.comm(), outcome.exchange());
  } catch (const process_failure&) {
    if (deletes) file.storage.notice_removal();
    outcome.raise_own();
    if (file.has_delegated_writes && !deletes) throw;
    return;
  }
  outcome.raise(file.storage);
  if (deletes && file.comm().rank != 0) file.storage.notice_removal();
}

void delete_file(std::string_view name) { system_file{name}.remove(); }

void resize(file_state& file, std::int64_t size) { change_size(file, size, &system_file::resize); }

void preallocate(file_state& file, std::int64_t size) {
  change_size(file, size, &system_file::preallocate);
}

void synchronise(file_state& file) {
  finish_accesses(file);
  run_collectively(file, [&] { file.storage.synchronise(); });
  file.has_delegated_writes = false;
}

void set_hints(file_state& file, const info& hints) {
  finish_accesses(file);
  take_hints(file, hints);
}

void set_view(file_state& file, std::optional<std::int64_t> displacement, const datatype& etype,
              const datatype& filetype, std::string_view representation, const info& hints) {
  finish_accesses(file);
  file_view next;
  change_together(file, [&] {
    // Once this returns, every rank has made its accesses through the shared pointer.
    require_same(file.comm(),
                 std::bit_cast<std::int64_t>(std::hash<std::string_view>{}(representation)),
                 "the data representation");
    run_collectively(file, [&] {
      next = {displacement_for(file, displacement), etype, filetype,
              find_representation(representation), !file.has(file_mode::read_only)};
    });
  });
  file.view = std::move(next);
  take_hints(file, hints);
  reset_pointers(file, 0);
}

}  // namespace mpixx::detail
