// The launcher's side of PMI-1: the job's table of values, its barrier, and who has joined.
#include "launch/pmi_server.hpp"

#include <string_view>
#include <utility>

#include "mpixx/base/fail.hpp"
#include "mpixx/boot/process_mapping.hpp"

namespace mpixx::launch {
namespace {

using detail::text;

constexpr std::string_view limits = "kvsname_max=256 keylen_max=64 vallen_max=1024";
constexpr const char* mapping_key = "PMI_process_mapping";

}  // namespace

pmi_server::pmi_server(std::vector<int> program_numbers, std::span<const int> hosts,
                       reply_sender send)
    : program_numbers_{std::move(program_numbers)},
      send_{std::move(send)},
      stages_(program_numbers_.size(), stage::started),
      values_{{mapping_key, detail::process_mapping_of(hosts)}} {}

void pmi_server::serve(int rank, const detail::pmi_message& request) {
  if (request.at("cmd") == "barrier_in") return enter_barrier(rank);
  send_(rank, answer(rank, request) + '\n');
}

std::string pmi_server::answer(int rank, const detail::pmi_message& request) {
  const std::string_view command = request.at("cmd");
  if (command == "init") return greet(rank, request);
  if (command == "put") {
    values_[std::string{request.at("key")}] = request.at("value");
    return "cmd=put_result rc=0";
  }
  if (command == "get") {
    const auto found = values_.find(std::string{request.at("key")});
    if (found == values_.end()) return "cmd=get_result rc=1 msg=key_not_found";
    return "cmd=get_result rc=0 value=" + found->second;
  }
  if (command == "finalize") {
    stages_[rank] = stage::left;
    return "cmd=finalize_ack rc=0";
  }
  if (command == "get_maxes") return text("cmd=maxes rc=0 {}", limits);
  if (command == "get_my_kvsname") return text("cmd=my_kvsname rc=0 kvsname={}", name_);
  if (command == "get_appnum") return text("cmd=appnum rc=0 appnum={}", program_numbers_[rank]);
  if (command == "get_universe_size") return text("cmd=universe_size rc=0 size={}", stages_.size());
  detail::fail(errc::other, "the PMI request {:.200?} is not supported", request.line());
}

std::string pmi_server::greet(int rank, const detail::pmi_message& request) {
  const std::string version = "cmd=response_to_init pmi_version=1 pmi_subversion=1";
  if (request.number("pmi_version") != 1) return version + " rc=1";
  stages_[rank] = stage::joined;
  // The fields after `rc` spare our own client four round trips. Other clients skip them.
  return text("{} rc=0 {} kvsname={} appnum={} mapping={} monitor=1", version, limits, name_,
              program_numbers_[rank], values_.at(mapping_key));
}

void pmi_server::enter_barrier(int rank) {
  if (stages_[rank] != stage::joined) {
    detail::fail(errc::other, "a PMI barrier was entered twice, or without joining the job");
  }
  stages_[rank] = stage::in_barrier;
  if (std::cmp_less(++in_barrier_, stages_.size())) return;
  for (int waiter = 0; waiter < in_barrier_; ++waiter) {
    stages_[waiter] = stage::joined;
    send_(waiter, "cmd=barrier_out rc=0\n");
  }
  in_barrier_ = 0;
}

}  // namespace mpixx::launch
