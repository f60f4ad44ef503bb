// Tells what a job would use here. Under mpiexec it compares the hosts, and times their links.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "mpixx/core/tool/host_report.hpp"
#include "mpixx/version.hpp"

namespace {

/// Each host is timed with at most this many others.
constexpr int most_rounds = 63;
constexpr int long_message = 1 << 20;

struct link_time {
  int first = 0;
  int second = 0;
  double latency = 0;   ///< Seconds for a short message.
  double transfer = 0;  ///< Seconds for a long one.
};

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

/// Gives rank 0 every rank's elements.
template <class Range>
std::vector<Range> gather(const Range& own, MPI_Comm comm) {
  constexpr int element = sizeof own[0];
  if (rank_in(comm) != 0) {
    MPI_Send(own.data(), static_cast<int>(own.size()) * element, MPI_BYTE, 0, 1, comm);
    return {};
  }
  std::vector<Range> all{own};
  for (int rank = 1; rank < size_of(comm); ++rank) {
    MPI_Status status;
    int bytes = 0;
    MPI_Probe(rank, 1, comm, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    all.emplace_back().resize(bytes / element);
    MPI_Recv(all.back().data(), bytes, MPI_BYTE, rank, 1, comm, MPI_STATUS_IGNORE);
  }
  return all;
}

double median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + (std::ssize(values) / 2));
  return values[values.size() / 2];
}

/// Half of the median round trip.
double time_message(MPI_Comm comm, int other, int bytes, int trips) {
  std::vector<char> data(bytes);
  std::vector<double> times;
  for (int trip = 0; trip < trips; ++trip) {
    const double start = MPI_Wtime();
    if (rank_in(comm) < other) MPI_Send(data.data(), bytes, MPI_BYTE, other, 0, comm);
    MPI_Recv(data.data(), bytes, MPI_BYTE, other, 0, comm, MPI_STATUS_IGNORE);
    if (rank_in(comm) > other) MPI_Send(data.data(), bytes, MPI_BYTE, other, 0, comm);
    times.push_back((MPI_Wtime() - start) / 2);
  }
  return median(times);
}

/// In each round, the hosts whose numbers add up to that of the round form pairs.
std::vector<link_time> time_links(MPI_Comm hosts) {
  const int own = rank_in(hosts);
  const int count = size_of(hosts);
  std::vector<link_time> links;
  for (int round = 0; round < std::min(count, most_rounds); ++round) {
    MPI_Barrier(hosts);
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

void report(MPI_Comm hosts) {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  const std::vector<std::string> names = gather(std::string{name.data()}, hosts);
  const std::vector<std::string> reports = gather(mpixx::detail::host_report(), hosts);
  if (rank_in(hosts) == 0) {
    std::printf("mpixx: %s, MPI %d.%d\nABIs: standard, MPICH, Open MPI\nbuilt with: GCC %s\n",
                mpixx::library_version.data(), MPI_VERSION, MPI_SUBVERSION, __VERSION__);
    print_hosts(reports, names);
  }
  std::vector<link_time> links;
  for (const auto& part : gather(time_links(hosts), hosts)) {
    links.insert(links.end(), part.begin(), part.end());
  }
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
  MPI_Init(nullptr, nullptr);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm hosts = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_split(MPI_COMM_WORLD, rank_in(host) == 0 ? 0 : MPI_UNDEFINED, 0, &hosts);
  if (hosts != MPI_COMM_NULL) report(hosts);
  MPI_Finalize();
}
