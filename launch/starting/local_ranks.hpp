// The ranks that run on this host, under mpiexec or under its agent.
#pragma once

#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <asio/io_context.hpp>
#include <asio/local/stream_protocol.hpp>
#include <csignal>
#include <map>
#include <set>
#include <string_view>

#include "launch/output/output_relay.hpp"
#include "launch/placement/host_share.hpp"
#include "launch/starting/pmi_server.hpp"
#include "launch/starting/process.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::launch {

class rank_listener {
 public:
  virtual void on_start(int rank, pid_t process, const std::string& executable) = 0;
  /// Receives what a rank has written to its PMI_FD, in pieces of any length.
  virtual void on_bytes(int rank, std::string_view bytes) = 0;
  /// `how` is as from waitpid. The rank's bytes have all come before.
  virtual void on_end(int rank, int how) = 0;
  /// Reports that this many ranks were on a lost host, so that `on_end` will never come for them.
  virtual void on_host_lost(int /*ranks*/, int /*status*/, const std::string& /*cause*/) {}

 protected:
  ~rank_listener() = default;
};

class local_ranks {
 public:
  local_ranks(asio::io_context& events, rank_listener& listener, output_relay& output)
      : events_{events}, listener_{listener}, output_{output} {}

  /// No rank starts unless every program that is needed here is found.
  void start(const host_share& share, int input) {
    std::map<int, program> programs;
    for (const placed_rank& each : share.ranks) {
      programs.try_emplace(each.program, share.programs.at(each.program));
    }
    for (int index = 0; const auto& [rank, number, bound] : share.ranks) {
      rank_process started = starter_.start(programs.at(number), place_of(share, index++),
                                            rank == share.input_rank ? input : -1, bound);
      running_[started.id] = rank;
      output_.add(rank, std::move(started.output), std::move(started.errors));
      sockets_.try_emplace(rank, events_, asio::local::stream_protocol{}, started.pmi.release());
      sockets_.at(rank).non_blocking(true);
      watch(rank);
      listener_.on_start(rank, started.id, programs.at(number).path);
    }
  }

  /// Sends a reply, which cannot block because a client awaits each one. Empty bytes close the
  /// connection.
  void send(int rank, std::string_view bytes) {
    auto& socket = sockets_.at(rank);
    if (bytes.empty()) return socket.close();
    if (bytes.starts_with(pmi_server::greeting)) return greet(rank, bytes);
    const int table = table_.get();
    const bool takes_table = table_takers_.erase(rank) != 0;
    // The line is sent alone if the kernel has too many descriptors in flight.
    if (!takes_table || detail::send_with(socket.native_handle(), bytes, {&table, 1}) < 0) {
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
      for (int left = most_last_blocks; left > 0 && read(reaped.mapped());) --left;
      listener_.on_end(reaped.mapped(), how);
    }
  }

  void cut_lifeline() { starter_.cut_lifeline(); }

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
    if (++run->second.takers == sockets_.size()) memories_.erase(run);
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
    std::error_code failure;
    const std::size_t count = socket.read_some(asio::buffer(block), failure);
    if (!failure) listener_.on_bytes(rank, {block.data(), count});
    if (failure && failure != asio::error::would_block) socket.close();
    return count == block.size();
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
};

}  // namespace mpixx::launch
