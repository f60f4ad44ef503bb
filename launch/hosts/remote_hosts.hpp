// The ranks that run on other hosts: mpiexec's end of its agents' control connections.
#pragma once

#include <asio/steady_timer.hpp>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "launch/hosts/control_link.hpp"
#include "launch/hosts/host_starter.hpp"
#include "launch/output/terminal_relay.hpp"
#include "launch/starting/local_ranks.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/line_link.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {

class remote_hosts {
 public:
  remote_hosts(asio::io_context& events, rank_listener& listener, output_relay& output,
               const job_request& job, host_starter& started)
      : events_{events}, listener_{listener}, output_{output}, job_{job}, started_{started} {
    for (auto& host : started.hosts) {
      output.add_host(take(host, agent_channel::output));
      if (!own_address_) own_address_ = detail::socket_address::of(host.channels[0].get());
    }
  }

  /// Gives a host's share. That of this machine has the address by which other hosts reach it.
  [[nodiscard]] host_share share_for(const std::string& host) const {
    host_share share = share_of(job_, host);
    if (host.empty()) share.tell_address(own_address_);
    return share;
  }

  void start() {
    for (host_starter::host& host : started_.hosts) {
      agent& added = agents_.try_emplace(host.index, *this, host).first->second;
      added.start(share_for(job_.host_names[host.index]));
      detail::descriptor input = take(host, agent_channel::input);
      if (job_.input_rank >= 0 && job_.host_of_rank[job_.input_rank] == host.index) {
        pass_input_to(std::move(input));
      }
    }
  }

  void send(int rank, std::string_view bytes) {
    agents_.at(job_.host_of_rank[rank]).link.send({frame_kind::pmi, rank, bytes});
  }
  void share_table(int run, std::string_view table) {
    std::string pieces;
    for (std::size_t first = 0; first < table.size(); first += frame_reader::longest) {
      pieces += encode({frame_kind::table, run, table.substr(first, frame_reader::longest)});
    }
    const auto frames =
        std::make_shared<const std::string>(pieces + encode({frame_kind::table, run}));
    for (auto& [index, each] : agents_) each.link.send(frames);
  }
  void tell(std::span<const detail::notice> news) {
    constexpr std::size_t most_in_a_frame = frame_reader::longest / sizeof(detail::notice);
    while (!news.empty()) {
      const auto some = news.first(std::min(news.size(), most_in_a_frame));
      news = news.subspan(some.size());
      send_all({frame_kind::notices,
                0,
                {reinterpret_cast<const char*>(some.data()), some.size_bytes()}});
    }
  }
  void signal(int number) {
    send_all({frame_kind::signal, number});
    if (number != SIGKILL || agents_.empty() || kill_timeout_) return;
    // A host's kernel may answer while its processes are stuck, as on a dead file system.
    kill_timeout_.emplace(events_, detail::host_timeout()).async_wait([this](std::error_code) {
      for (auto& [index, each] : agents_) each.give_up();
    });
  }
  void finish(std::chrono::milliseconds linger, bool kill_stragglers) {
    send_all({frame_kind::finish, static_cast<int>(linger.count()), kill_stragglers ? "kill" : ""});
  }

 private:
  static detail::descriptor take(host_starter::host& host, agent_channel channel) {
    return std::move(host.channels[static_cast<int>(channel)]);
  }

  struct agent {
    agent(remote_hosts& owner, host_starter::host& host)
        : owner{owner},
          host{host},
          name{host.name},
          link{owner.events_, take(host, agent_channel::control),
               [this](const frame& each) { on_frame(each); },
               [this](std::error_code cause) { on_end(cause); }} {
      if (!owner.job_.survives) return;
      // When the agent closes its connections, its last frames may still be unread.
      pulse.emplace(
          owner.events_, take(host, agent_channel::pulse), [](const frame&) {},
          [this](std::error_code cause) {
            if (!detail::has_closed(cause)) on_end(cause);
          });
    }

    void start(const host_share& share) {
      const std::filesystem::path here = std::filesystem::current_path();
      for (int number = 0; const program_request& program : share.programs) {
        // The agent works in our folder, and goes on from there to the program's.
        link.send({frame_kind::folder, number, here.native() + '\0' + program.directory});
        for (const std::string& word : program.command) {
          link.send({frame_kind::argument, number, word});
        }
        const remote_launcher& launcher = owner.started_.launcher();
        variables inherited = launcher.inherited(program);
        if (!program.directory.empty()) inherited.erase("PWD");
        // Of two frames for one variable, the later counts.
        for (const auto& [variable, value] : inherited) {
          const bool yields = launcher.is_set_for_each_host(variable);
          link.send({yields ? frame_kind::fallback : frame_kind::variable, number,
                     variable + '=' + value});
        }
        for (const auto& [variable, value] : program.environment) {
          link.send({frame_kind::variable, number, variable + '=' + value});
        }
        ++number;
      }
      for (const auto& [rank, number, bound] : share.ranks) {
        link.send({frame_kind::rank, rank, detail::text("{} {}", number, list_of(bound))});
        running.insert(rank);
      }
      link.send({frame_kind::start, share.job_size, std::to_string(share.input_rank)});
    }

    void on_frame(const frame& each) {
      if (each.kind == frame_kind::failed) {
        if (running.empty()) return;
        owner.listener_.on_start_failure(take_running(), each.number,
                                         detail::text("on {}: {}", name, each.bytes));
      } else if (each.kind == frame_kind::program_ended && running.contains(each.number)) {
        owner.listener_.on_program_end(each.number, detail::parse_integer(each.bytes).value_or(0));
      } else if (each.kind == frame_kind::started && running.contains(each.number)) {
        const std::size_t space = each.bytes.find(' ');
        owner.listener_.on_start(each.number,
                                 detail::parse_integer(each.bytes.substr(0, space)).value_or(0),
                                 std::string{each.bytes.substr(space + 1)});
      } else if (each.kind == frame_kind::pmi && running.contains(each.number)) {
        owner.listener_.on_bytes(each.number, each.bytes);
      } else if (each.kind == frame_kind::ended && running.erase(each.number) != 0) {
        owner.listener_.on_end(each.number, detail::parse_integer(each.bytes).value_or(SIGKILL));
      }
    }

    void on_end(std::error_code cause) {
      const bool closed = detail::has_closed(cause);
      if (!closed && (pulse || !running.empty())) abandon();
      const std::string why = closed
                                  ? "its mpiexec has been killed"
                                  : detail::text("no answer for {} s (MPIXX_HOST_TIMEOUT): {}",
                                                 detail::host_timeout().count(), cause.message());
      if (!pulse) return lose(1, why);
      // An agent that can still hear this kills its ranks at once.
      link.close();
      pulse->close();
      detail::after_fencing(owner.events_, cause, [this, why] { lose(1, why); });
    }

    /// Leaves behind ranks that SIGKILL has not ended. The job already has a cause of failure, so
    /// this prints its own message.
    void give_up() {
      if (running.empty()) return;
      std::fprintf(
          stderr, "mpiexec: rank %d on %s has not ended, and is left behind (MPIXX_HOST_TIMEOUT)\n",
          *running.begin(), name.c_str());
      abandon();
      lose(128 + SIGKILL, "its ranks have not ended");
    }

    /// Stops waiting for the host's output and for its shell.
    void abandon() {
      host.lost = true;
      owner.output_.drop_host(&host - owner.started_.hosts.data());
    }

    void lose(int status, const std::string& why) {
      if (!running.empty()) owner.listener_.on_host_lost(take_running(), status, why);
    }

    std::vector<int> take_running() {
      const std::set<int> ranks = std::exchange(running, {});
      return {ranks.begin(), ranks.end()};
    }

    remote_hosts& owner;
    host_starter::host& host;
    const std::string& name;
    control_link link;
    std::optional<control_link> pulse;
    std::set<int> running;
  };

  void send_all(const frame& whole) {
    const auto encoded = std::make_shared<const std::string>(encode(whole));
    for (auto& [index, each] : agents_) each.link.send(encoded);
  }

  asio::io_context& events_;
  rank_listener& listener_;
  output_relay& output_;
  const job_request& job_;
  host_starter& started_;
  std::optional<detail::socket_address> own_address_;
  std::map<int, agent> agents_;
  std::optional<asio::steady_timer> kill_timeout_;
};

}  // namespace mpixx::launch
