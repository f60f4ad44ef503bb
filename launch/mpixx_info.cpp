// Tells what a job would use here. Under mpiexec it compares the hosts, and times their links.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "mpixx/core/tool/host_report.hpp"
#include "mpixx/mpixx.hpp"
#include "mpixx/version.hpp"

namespace {

using mpixx::communicator;

/// Each host is timed with at most this many others.
constexpr int most_rounds = 63;
constexpr int long_message = 1 << 20;

struct link_time {
  int first = 0;
  int second = 0;
  double latency = 0;   ///< Seconds for a short message.
  double transfer = 0;  ///< Seconds for a long one.
};

double median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + (std::ssize(values) / 2));
  return values[values.size() / 2];
}

/// Half of the median round trip.
double time_message(const communicator& comm, int other, int bytes, int trips) {
  std::vector<char> data(bytes);
  std::vector<double> times;
  for (int trip = 0; trip < trips; ++trip) {
    const double start = mpixx::wall_time();
    if (comm.rank() < other) comm.send(data, mpixx::to{other});
    comm.receive(std::span{data}, mpixx::from{other});
    if (comm.rank() > other) comm.send(data, mpixx::to{other});
    times.push_back((mpixx::wall_time() - start) / 2);
  }
  return median(times);
}

/// In each round, the hosts whose numbers add up to that of the round form pairs.
std::vector<link_time> time_links(const communicator& hosts) {
  const int own = hosts.rank();
  const int count = hosts.size();
  std::vector<link_time> links;
  for (int round = 0; round < std::min(count, most_rounds); ++round) {
    hosts.barrier();
    const int other = (round - own + count) % count;
    if (other == own) continue;
    const link_time timed{own, other, time_message(hosts, other, 8, 51),
                          time_message(hosts, other, long_message, 11)};
    if (own < other) links.push_back(timed);
  }
  return links;
}

void print_times(double latency, double transfer) {
  std::printf("%.1f us, %.0f MB/s", latency * 1e6, long_message / transfer / 1e6);
}

/// Prints the usual times, and each link that takes twice as long.
void print_links(const std::vector<link_time>& links, const std::vector<std::string>& names) {
  std::vector<double> latencies;
  std::vector<double> transfers;
  for (const link_time& each : links) {
    latencies.push_back(each.latency);
    transfers.push_back(each.transfer);
  }
  const double latency = median(latencies);
  const double transfer = median(transfers);
  std::printf("\nlinks: %zu timed, with a median of ", links.size());
  print_times(latency, transfer);
  for (const link_time& each : links) {
    if (each.latency <= 2 * latency && each.transfer <= 2 * transfer) continue;
    std::printf("\n  slow: %s and %s, ", names[each.first].c_str(), names[each.second].c_str());
    print_times(each.latency, each.transfer);
  }
  std::putchar('\n');
}

/// Hosts whose reports are equal are printed together.
void print_hosts(const std::vector<std::string>& reports, const std::vector<std::string>& names) {
  std::map<std::string, std::string> alike;
  for (std::size_t host = 0; host < names.size(); ++host) alike[reports[host]] += ' ' + names[host];
  for (const auto& [report, hosts] : alike)
    std::printf("\nhosts:%s\n%s", hosts.c_str(), report.c_str());
  std::fflush(stdout);
}

void report(const communicator& hosts) {
  const auto names = hosts.gather(std::array{mpixx::processor_name()}, mpixx::root{0});
  const auto reports = hosts.gather(std::array{mpixx::detail::host_report()}, mpixx::root{0});
  if (hosts.rank() == 0) {
    std::printf("mpixx: %s, MPI %d.%d\nABIs: standard, MPICH, Open MPI\nbuilt with: GCC %s\n",
                mpixx::library_version.data(), MPI_VERSION, MPI_SUBVERSION, __VERSION__);
    print_hosts(reports, names);
  }
  const std::vector<link_time> links = hosts.gatherv(time_links(hosts), mpixx::root{0});
  if (!links.empty()) print_links(links, names);
}

}  // namespace

int main(int count, char** /*words*/) {
  if (count > 1) {
    std::fputs(
        "Usage: mpixx-info                           tell what a job would use on this host\n"
        "       mpiexec --hosts LIST mpixx-info      also compare the hosts, and time their "
        "links\n",
        stderr);
    return 2;
  }
  const mpixx::session session;
  const communicator world = session.world();
  const bool is_first_of_host = world.split_shared().rank() == 0;
  const communicator hosts = world.split(is_first_of_host ? 0 : 1, 0);
  if (is_first_of_host) report(hosts);
}
