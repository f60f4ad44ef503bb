// The launcher's side of PMI-1: the job's table of values, its barrier, and who has joined.
#include "launch/starting/pmi_server.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/process_mapping.hpp"
#include "mpixx/core/boot/wire/value_table.hpp"

namespace mpixx::launch {
namespace {

using detail::text;

constexpr std::string_view limits = "kvsname_max=256 keylen_max=64 vallen_max=1024";
constexpr const char* mapping_key = "PMI_process_mapping";

}  // namespace

pmi_server::pmi_server(std::span<const int> program_numbers, std::span<const int> hosts,
                       reply_sender send, table_sender send_table, bool survives)
    : send_{std::move(send)},
      send_table_{std::move(send_table)},
      survives_{survives},
      mapping_{detail::process_mapping_of(hosts)} {
  for (const int number : program_numbers) ranks_.push_back({.program_number = number});
}

void pmi_server::serve(int rank, const detail::pmi_message& request) {
  const std::string_view command = request.at("cmd");
  rank_state& asker = ranks_[rank];
  const int number = asker.run;
  run_state& run = runs_[number];
  asker.passed_barrier = false;
  if (command == "barrier_in") {
    begin_waiting(rank, in_barrier_);
    asker.awaits_barrier = true;
    review_barrier();
  } else if (command == "ready") {
    note_ready(rank, request);
  } else if (command == "await_ready") {
    begin_waiting(rank, run.awaiting_ready);
    run.has_world = true;
  } else if (command == "rejoin") {
    asker.reached = stage::joined;
    asker.finalized = false;
  } else if (command == "await_exit") {
    asker.reached = stage::exiting;
    run.awaiting_exit.push_back(rank);
    note_done(rank);
  } else {
    send_(rank, answer(rank, request) + '\n');
  }
  review(number, run);
}

std::string pmi_server::answer(int rank, const detail::pmi_message& request) {
  const std::string_view command = request.at("cmd");
  if (command == "init") return greet(rank, request);
  if (command == "put") {
    runs_[ranks_[rank].run].values[std::string{request.at("key")}] = request.at("value");
    return "cmd=put_result rc=0";
  }
  if (command == "get") return look_up(rank, request);
  if (command == "finalize") {
    ranks_[rank].reached = stage::left;
    ranks_[rank].finalized = !request.find("may_rejoin");
    return "cmd=finalize_ack rc=0";
  }
  if (command == "get_notices") return std::string{notices_line.substr(0, notices_line.size() - 1)};
  if (command == "get_maxes") return text("cmd=maxes rc=0 {}", limits);
  if (command == "get_my_kvsname") return text("cmd=my_kvsname rc=0 kvsname={}", name_);
  if (command == "get_appnum") {
    return text("cmd=appnum rc=0 appnum={}", ranks_[rank].program_number);
  }
  if (command == "get_universe_size") return text("cmd=universe_size rc=0 size={}", ranks_.size());
  detail::fail(errc::other, "the PMI request {:.200?} is not supported", request.line());
}

std::string pmi_server::greet(int rank, const detail::pmi_message& request) {
  const std::string version = text("{} pmi_version=1 pmi_subversion=1", greeting);
  if (request.number("pmi_version") != 1) return version + " rc=1";
  rank_state& joiner = ranks_[rank];
  note_done(rank);
  joiner.reached = stage::joined;
  joiner.finalized = false;
  // The fields after `rc` spare our own client four round trips. Other clients skip them.
  return text("{} rc=0 {} kvsname={} appnum={} mapping={} run={}{}", version, limits, name_,
              joiner.program_number, mapping_, ++joiner.run, survives_ ? " survive=1" : "");
}

/// Our own client says whose value it wants, and asks again later unless that rank has exited.
std::string pmi_server::look_up(int rank, const detail::pmi_message& request) {
  const std::string key{request.at("key")};
  if (key == mapping_key) return "cmd=get_result rc=0 value=" + mapping_;
  ++lookups_;
  const auto& values = runs_[ranks_[rank].run].values;
  if (const auto found = values.find(key); found != values.end()) {
    return "cmd=get_result rc=0 value=" + found->second;
  }
  const std::size_t owner = request.find("of") ? request.large_number("of") : ranks_.size();
  return text("cmd=get_result rc=1 msg=key_not_found{}",
              owner < ranks_.size() && ranks_[owner].exited ? " exited=1" : "");
}

void pmi_server::note_ready(int rank, const detail::pmi_message& request) {
  rank_state& sayer = ranks_[rank];
  run_state& run = runs_[sayer.run];
  if (std::exchange(sayer.ready_in, sayer.run) == sayer.run) return;
  if (const auto entry = request.find("entry")) {
    run.entries.resize(ranks_.size());
    run.entries[rank] = detail::from_hex(*entry);
  }
  ++run.ready;
}

void pmi_server::begin_waiting(int rank, std::vector<int>& waiters) {
  if (ranks_[rank].reached != stage::joined) {
    detail::fail(errc::other, "a PMI barrier was entered twice, or without joining the job");
  }
  ranks_[rank].reached = stage::in_barrier;
  waiters.push_back(rank);
}

void pmi_server::release(std::vector<int>& waiters, const std::string& line) {
  for (const int rank : std::exchange(waiters, {})) {
    rank_state& waiter = ranks_[rank];
    if (waiter.exited) continue;
    waiter.reached = waiter.reached == stage::exiting ? stage::left : stage::joined;
    send_(rank, line);
  }
}

void pmi_server::note_done(int rank) {
  rank_state& done = ranks_[rank];
  if (std::exchange(done.done_with, done.run) != done.run) ++runs_[done.run].done;
}

void pmi_server::note_exit(int rank) {
  rank_state& gone = ranks_[rank];
  // From now on the rank counts in `exited_`, for this run and for all others.
  for (int run = 1; run <= gone.done_with; ++run) --runs_[run].done;
  if (survives_ && gone.ready_in != 0) --runs_[gone.ready_in].ready;
  if (survives_ && gone.awaits_barrier) ++exited_in_barrier_;
  gone.exited = true;
  exited_.push_back(rank);
  for (auto& [number, run] : runs_) review(number, run);
  review_barrier();
}

void pmi_server::review_barrier() {
  if (in_barrier_.size() - exited_in_barrier_ + excused() != ranks_.size()) return;
  for (const int rank : in_barrier_) {
    ranks_[rank].awaits_barrier = false;
    ranks_[rank].passed_barrier = true;
  }
  exited_in_barrier_ = 0;
  release(in_barrier_, "cmd=barrier_out rc=0\n");
}

void pmi_server::review(int number, run_state& run) {
  if (!run.is_ready && run.ready != 0 && run.ready + excused() >= ranks_.size()) {
    run.is_ready = true;
    const std::vector<std::string> entries = std::exchange(run.entries, {});
    send_table_(number, entries.empty() ? "" : detail::make_value_table(entries));
  }
  if (run.is_ready) release(run.awaiting_ready, "cmd=all_ready rc=0\n");
  if (!run.awaiting_exit.empty() && (run.has_world || run.done + exited_.size() >= ranks_.size())) {
    release(run.awaiting_exit, text("cmd=may_exit rc=0 world={}\n", run.has_world ? 1 : 0));
  }
}

std::optional<int> pmi_server::exited_while_awaited() const {
  if (survives_) return std::nullopt;
  const bool awaited = !in_barrier_.empty() || std::ranges::any_of(runs_, [](const auto& each) {
    return !each.second.awaiting_ready.empty();
  });
  return awaited && !exited_.empty() ? std::optional{exited_.front()} : std::nullopt;
}

}  // namespace mpixx::launch
