// The ranks that run on this host, under mpiexec or under its agent.
#pragma once

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <asio/io_context.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <csignal>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "launch/output/output_relay.hpp"
#include "launch/placement/host_share.hpp"
#include "launch/starting/pmi_server.hpp"
#include "launch/starting/process.hpp"
#include "mpixx/core/base/system/time_slice.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/notice_log.hpp"

namespace mpixx::launch {

class rank_listener {
 public:
  virtual void on_start(int rank, pid_t process, const std::string& executable) = 0;
  /// Receives what a rank has written to its PMI_FD, in pieces of any length.
  virtual void on_bytes(int rank, std::string_view bytes) = 0;
  /// `how` is as from waitpid. The rank's bytes have all come before.
  virtual void on_end(int rank, int how) = 0;
  /// Reports the end of the program of this `run`, behind a wrapper that may run on.
  virtual void on_program_end(int rank, int run) = 0;
  /// These two report that `on_end` will never come for some ranks, which are in ascending order.
  virtual void on_host_lost(std::span<const int> /*ranks*/, int /*status*/,
                            const std::string& /*why*/) {}
  virtual void on_start_failure(std::span<const int> /*ranks*/, int /*status*/,
                                const std::string& /*cause*/) {}

 protected:
  ~rank_listener() = default;
};

class local_ranks {
 public:
  local_ranks(asio::io_context& events, rank_listener& listener, output_relay& output)
      : events_{events}, listener_{listener}, output_{output} {}

  /// No rank starts unless every program that is needed here is found.
  void start(const host_share& share, int input) {
    if (share.survives) notices_.emplace();
    std::map<int, program> programs;
    for (const placed_rank& each : share.ranks) {
      programs.try_emplace(each.program, share.programs.at(each.program));
    }
    for (int index = 0; const auto& [rank, number, bound] : share.ranks) {
      rank_process started = starter_.start(programs.at(number), place_of(share, index++),
                                            rank == share.input_rank ? input : -1, bound);
      running_[started.id] = rank;
      if (share.survives) groups_[rank] = started.id;
      output_.add(rank, std::move(started.output), std::move(started.errors));
      sockets_.try_emplace(rank, events_, asio::local::stream_protocol{}, started.pmi.release());
      sockets_.at(rank).non_blocking(true);
      watch(rank);
      listener_.on_start(rank, started.id, programs.at(number).path);
    }
    if (share.survives) detail::ask_for_short_time_slice();
  }

  /// Sends a reply, which cannot block because a client awaits each one. Empty bytes close the
  /// connection.
  void send(int rank, std::string_view bytes) {
    auto& socket = sockets_.at(rank);
    if (bytes.empty()) return socket.close();
    if (bytes.starts_with(pmi_server::greeting)) return greet(rank, bytes);
    const bool takes_notices = notices_ && bytes == pmi_server::notices_line;
    const int file = takes_notices ? notices_->file() : table_.get();
    const bool takes_file = takes_notices || table_takers_.erase(rank) != 0;
    // The line is sent alone if the kernel has too many descriptors in flight.
    if (!takes_file || detail::send_with(socket.native_handle(), bytes, {&file, 1}) < 0) {
      std::error_code rank_has_gone;
      socket.write_some(asio::buffer(bytes), rank_has_gone);
    }
  }

  /// Sends each rank of a run the table of published values, with the next line that it gets. A
  /// rank that misses the table asks for each value, so a failure here does no harm.
  void share_table(int run, std::string_view table) {
    table_takers_.clear();
    rlimit largest_file{};
    ::getrlimit(RLIMIT_FSIZE, &largest_file);
    if (table.size() > largest_file.rlim_cur) return;
    table_ = detail::make_machine_memory();
    if (::write(table_.get(), table.data(), table.size()) != std::ssize(table)) return;
    for (const auto& [rank, reached] : runs_) {
      if (reached == run) table_takers_.insert(rank);
    }
  }

  /// Tells all ranks here of departures, once nothing is left of those among them that have failed.
  void tell(std::span<const detail::notice> news) {
    for (const auto& [who, what] : news) {
      if (what == detail::notice::kind::own_rank_failed) kill_remains(who.rank);
    }
    if (notices_) notices_->append(news);
  }

  void signal(int number) const {
    for (const auto& [process, rank] : running_) {
      if (::kill(-process, number) != 0) ::kill(process, number);
    }
  }

  /// Collects the ranks that have ended. The owner calls this for each SIGCHLD.
  void reap() {
    int how = 0;
    for (pid_t process = 0; (process = ::waitpid(-1, &how, WNOHANG)) > 0;) {
      const auto reaped = running_.extract(process);
      if (!reaped) continue;
      // Other hosts may hear of the failure before this one is told of it.
      if (how != 0) kill_remains(reaped.mapped());
      read_last_bytes(reaped.mapped());
      programs_.erase(reaped.mapped());
      listener_.on_end(reaped.mapped(), how);
      // The id of a group that is empty may be given to another.
      const auto group = groups_.find(reaped.mapped());
      if (group != groups_.end() && ::kill(-group->second, 0) != 0) groups_.erase(group);
    }
  }

  void cut_lifeline() { starter_.cut_lifeline(); }
  /// Kills the programs behind wrappers, which may have left the groups that the lifeline reaches.
  void kill_wrapped_programs() {
    while (!programs_.empty()) kill_remains(programs_.begin()->first);
  }

 private:
  /// This many blocks are more than a socket holds. The bound is needed because a process that the
  /// rank has left behind may write for ever.
  static constexpr int most_last_blocks = 128;

  /// Gives the variables that tell a rank its place, under the names of every launcher.
  static variables place_of(const host_share& share, int index) {
    variables place;
    const auto set = [&](std::size_t value, std::initializer_list<const char*> names) {
      for (const char* name : names) place[name] = std::to_string(value);
    };
    set(share.ranks[index].rank, {"PMI_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK"});
    set(share.job_size, {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"});
    set(index, {"MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK",
                "MV2_COMM_WORLD_LOCAL_RANK"});
    set(share.ranks.size(),
        {"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"});
    return place;
  }

  /// The memory that the ranks of one run share on this host, until each of them has it.
  struct run_memory {
    detail::descriptor file = detail::make_machine_memory();
    std::size_t takers = 0;
  };

  /// Sends the greeting with the shared memory's descriptor, which this way reaches a rank in any
  /// container.
  void greet(int rank, std::string_view line) {
    table_takers_.erase(rank);
    const auto run = memories_.try_emplace(++runs_[rank]).first;
    const int file = run->second.file.get();
    if (detail::send_with(sockets_.at(rank).native_handle(), line, {&file, 1}) < 0) {
      sockets_.at(rank).close();
    }
    if (++run->second.takers < running_.size()) return;
    std::erase_if(memories_, [&](const auto& memory) {
      return std::ranges::all_of(
          running_, [&](const auto& each) { return runs_[each.second] >= memory.first; });
    });
  }

  /// Kills a rank's process group, and its program, which a wrapper may have put in another group.
  /// It does so only in a job that survives failures.
  void kill_remains(int rank) {
    constexpr long pidfd_send_signal = 424;  // The headers of older kernels lack its SYS_ name.
    if (const auto group = groups_.extract(rank)) ::kill(-group.mapped(), SIGKILL);
    if (auto program = programs_.extract(rank)) {
      ::syscall(pidfd_send_signal, program.mapped().native_handle(), SIGKILL, nullptr, 0);
    }
  }

  void watch_program(int rank, detail::descriptor process) {
    programs_.erase(rank);
    programs_.try_emplace(rank, events_, process.release())
        .first->second.async_wait(asio::posix::descriptor_base::wait_read,
                                  [this, rank, run = runs_[rank]](std::error_code cancelled) {
                                    if (cancelled || !programs_.contains(rank)) return;
                                    read_last_bytes(rank);
                                    listener_.on_program_end(rank, run);
                                  });
  }

  void read_last_bytes(int rank) {
    for (int left = most_last_blocks; left > 0 && read(rank);) --left;
  }

  void watch(int rank) {
    if (!sockets_.at(rank).is_open()) return;
    sockets_.at(rank).async_wait(asio::socket_base::wait_read, [this, rank](auto) {
      read(rank);
      watch(rank);
    });
  }

  /// Reads one block from a rank, and says whether there may be more.
  bool read(int rank) {
    auto& socket = sockets_.at(rank);
    if (!socket.is_open()) return false;
    std::array<char, 4096> block;
    detail::descriptor process;
    const ssize_t count =
        detail::receive_with(socket.native_handle(), block, {&process, notices_ ? 1U : 0U});
    if (count == 0 || (count < 0 && errno != EAGAIN)) socket.close();
    if (count <= 0) return false;
    if (process) watch_program(rank, std::move(process));
    listener_.on_bytes(rank, {block.data(), static_cast<std::size_t>(count)});
    return count == std::ssize(block);
  }

  asio::io_context& events_;
  rank_listener& listener_;
  output_relay& output_;
  process_starter starter_;
  std::map<int, asio::local::stream_protocol::socket> sockets_;
  std::map<pid_t, int> running_;
  std::map<int, int> runs_;  ///< This counts how often each rank has joined.
  std::map<int, run_memory> memories_;
  detail::descriptor table_;
  std::set<int> table_takers_;
  // These three serve a job that survives failures.
  std::optional<detail::notice_log> notices_;
  std::map<int, pid_t> groups_;
  std::map<int, asio::posix::stream_descriptor> programs_;  ///< These are pidfds.
};

}  // namespace mpixx::launch
