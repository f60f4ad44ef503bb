// Command lines of every launcher, placed on hwloc's synthetic topologies.
#include "launch/placement/placement.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <fstream>

#include "launch/options/options.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace {

using namespace mpixx::launch;
using Catch::Matchers::ContainsSubstring;

/// Core C has the processors 2 C and 2 C + 1.
constexpr const char* two_packages = "pack:2 numa:1 l3:2 core:2 pu:2";

class variable {
 public:
  variable(const char* name, const std::string& value) : name_{name} {
    ::setenv(name, value.c_str(), 1);
  }
  variable(const variable&) = delete;
  variable& operator=(const variable&) = delete;
  ~variable() { ::unsetenv(name_); }

 private:
  const char* name_;
};

machine synthetic(const char* topology) {
  const variable made_up{"HWLOC_SYNTHETIC", topology};
  return machine{machine{}.description()};
}

std::string file_with(const std::string& lines) {
  const std::string path = std::string{std::getenv("TEST_TMPDIR")} + "/listed";
  std::ofstream{path} << lines;
  return path;
}

/// Lists each rank's host, unless it is this machine, and its processors, or a dot if it is not
/// bound. The host `s` is smaller than the others.
std::string placed(const std::string& options, const char* topology = two_packages) {
  job_request job = parse_command_line(mpixx::detail::words_of(options + " true", " ")).value();
  choose_hosts(job);
  std::vector<machine> machines;
  machines.reserve(job.host_names.size());
  for (const std::string& name : job.host_names) {
    machines.push_back(synthetic(name == "s" ? "pack:1 core:2 pu:1" : topology));
  }
  place_ranks(job, machines);
  std::vector<std::string> ranks;
  for (int rank = 0; rank < job.size(); ++rank) {
    const processors& bound = job.processors_of_rank[rank];
    const std::string& host = job.host_names[job.host_of_rank[rank]];
    ranks.push_back(host + (!bound.empty() ? list_of(bound) : host.empty() ? "." : ""));
  }
  return mpixx::detail::join_with(ranks, " ");
}

}  // namespace

TEST_CASE("by default, ranks that fit get equal shares of whole cores") {
  CHECK(placed("") == ".");
  CHECK(placed("-n 3") == "0-3 4-9 10-15");
  CHECK(placed("-n 2", "core:5 pu:2(indexes=0,5,1,6,2,7,3,8,4,9)") == "0-1,5-6 2-4,7-9");
  CHECK(placed("-n 4", "core:2 pu:2") == "0 1 2 3");
  CHECK(placed("-n 3", "core:2 pu:2") == ". . .");
  CHECK(placed("-n 2 --bind-to none") == ". .");
  CHECK(placed("-n 3 --map-by package --bind-to share") == "0-3 8-15 4-7");
}

TEST_CASE("binding and mapping are as Hydra's") {
  CHECK(placed("-n 3 -bind-to socket") == "0-7 8-15 0-7");
  CHECK(placed("-n 5 -bind-to core -map-by socket") == "0-1 8-9 2-3 10-11 4-5");
  CHECK(placed("-n 5 -bind-to socket -map-by core") == "0-7 0-7 0-7 0-7 8-15");
  CHECK(placed("-n 5 -bind-to core:2") == "0-3 4-7 8-11 12-15 0-3");
  CHECK(placed("-n 3 -bind-to hwthread") == "0 1 2");
  CHECK(placed("-n 4 -bind-to core -map-by core:2") == "0-1 4-5 8-9 12-13");
  CHECK(placed("-n 4 -bind-to core:2 -map-by socket") == "0-3 8-11 4-7 12-15");
  CHECK(placed("-n 3 -bind-to user:0+2,1-3") == "0,2 1-3 0,2");
  CHECK(placed("-n 2 -bind-to l3cache:2 -map-by l3cache") == "0-7 4-11");
  CHECK(placed("-n 2 -bind-to rr") == "0 1");
  CHECK(placed("-f " + file_with("a:2 binding=user:3,1\nb")) == "a3 a1 b");
}

TEST_CASE("binding and mapping are as Open MPI's") {
  CHECK(placed("-n 3 --bind-to core") == "0-1 2-3 4-5");
  CHECK(placed("-n 3 --map-by L3cache") == "0-3 4-7 8-11");
  CHECK(placed("-n 3 --map-by numa --bind-to l3cache") == "0-3 8-11 4-7");
  CHECK(placed("-n 3 --map-by core --bind-to hwthread") == "0 2 4");
  CHECK(placed("--map-by ppr:2:socket") == "0-7 0-7 8-15 8-15");
  CHECK(placed("-npersocket 1 --bind-to core:overload-allowed") == "0-1 8-9");
  CHECK(placed("--map-by ppr:2:socket:pe=2") == "0-3 4-7 8-11 12-15");
  CHECK(placed("--map-by slot:PE=3") == "0-5 6-11");
  CHECK(placed("-n 3 --map-by socket:PE=2") == "0-3 8-11 4-7");
  CHECK(placed("-n 2 --map-by core:PE=2") == "0-3 4-7");
  CHECK(placed("-n 3 --map-by slot:pe=2 --use-hwthread-cpus") == "0-1 2-3 4-5");
  CHECK(placed("-n 3 --map-by slot:PE=4,oversubscribe") == "0-7 8-15 0-7");
  CHECK(placed("--map-by core", "core:3 pu:1") == "0 1 2");
  CHECK(placed("-n 3 --map-by core:OVERSUBSCRIBE", "core:2 pu:1") == ". . .");
}

TEST_CASE("a list of CPUs confines the job") {
  CHECK(placed("--cpu-set 1,3") == "2-3,6-7");
  CHECK(placed("-n 2 --cpu-set 2-5 --bind-to core") == "4-5 6-7");
  CHECK(placed("-n 2 --cpu-list 5,1 --bind-to cpu-list:ordered") == "10-11 2-3");
  CHECK(placed("--map-by pe-list=1,3,5:ordered") == "2-3 6-7 10-11");
}

TEST_CASE("hosts are dealt ranks by slot, by node or by their own hardware") {
  const std::string hosts = "--bind-to none --hosts a:3,b:2 ";
  CHECK(placed(hosts + "--map-by node") == "a b a b a");
  CHECK(placed(hosts + "-n 4 --map-by socket:span") == "a a b b");
  CHECK(placed(hosts + "-n 3 --map-by seq") == "a b a");
  CHECK(placed(hosts + "-n 3 -rr") == "a b a");
  CHECK(placed(hosts + "-n 4 --rank-by node") == "a b a a");
  CHECK(placed(hosts + "-pernode") == "a b");
  CHECK(placed(hosts + "-launcher fork") == ". . . . .");
  CHECK(placed("--hosts localhost,a -nolocal") == "a");
  CHECK(placed("--hosts s,a --map-by ppr:1:package") == "s0-1 a0-7 a8-15");
  CHECK(placed("--hosts a:8,b:8 -n 3 --map-by slot:PE=4") == "a0-7 a8-15 b0-7");
  CHECK(placed("--bind-to none -n 3 --map-by core --hostfile " + file_with("s\na")) == "s s a");
  CHECK(placed("--bind-to none -n 3 --map-by core -f " + file_with("s\na")) == "s a s");
  CHECK(placed("--bind-to none --hosts a -n 2 true : --hosts b -n 1") == "a a b");
}

TEST_CASE("ranking numbers the processes that mapping has placed") {
  const std::string two_each = "--hosts a,b --map-by ppr:2:socket --bind-to core --rank-by ";
  const char* const small = "pack:2 core:2 pu:1";
  CHECK(placed(two_each + "core", small) == "a0 a1 a2 a3 b0 b1 b2 b3");
  CHECK(placed(two_each + "socket", small) == "a0 a2 a1 a3 b0 b2 b1 b3");
  CHECK(placed(two_each + "socket:span", small) == "a0 a2 b0 b2 a1 a3 b1 b3");
  CHECK(placed(two_each + "node", small) == "a0 b0 a1 b1 a2 b2 a3 b3");
  CHECK(placed("-n 3 --map-by socket --bind-to core --rank-by fill") == "0-1 2-3 8-9");
  CHECK(placed("--map-by socket --rank-by fill -n 1 true : -n 2") == "0-7 0-7 8-15");
}

TEST_CASE("a rank file places each rank") {
  const std::string file =
      file_with("# three\r\nRANK 2=+n1 SLOT=1-2\r\nrank 0=a slot=1:0,2\nrank 1 = b slot=0:*;1:3\n");
  CHECK(placed("--hosts a,b -rf " + file) == "a8-9,12-13 b0-7,14-15 b2-5");
  CHECK(placed("--hosts a,b -n 1 --map-by rankfile:file=" + file + ":hwtcpus") == "a8,10");
  CHECK(placed("--hosts a,b -n 1 --bind-to core -rf " + file) == "a8-9,12-13");
  CHECK(placed("--hosts a,b --bind-to none -rf " + file) == "a b b");
  CHECK_THROWS_WITH(placed("--bind-to numa -rf " + file), ContainsSubstring("only to core"));
  CHECK_THROWS_WITH(placed("--hosts a,b -n 4 -rf " + file),
                    ContainsSubstring("no line for rank 3"));
  CHECK_THROWS_WITH(placed("-rf " + file), ContainsSubstring("+n1"));
  CHECK_THROWS_WITH(placed("--map-by node -rf " + file), ContainsSubstring("places every rank"));
  CHECK_THROWS_WITH(placed("-rf " + file_with("rank 1=a slot=0")), ContainsSubstring("for rank 0"));
  CHECK_THROWS_WITH(placed("-rf " + file_with("rank 0=a slot=8")),
                    ContainsSubstring("on a: there is no core 8"));
}

TEST_CASE("variables place ranks, and yield to the command line") {
  const std::string domain = "-n 3 -genv I_MPI_PIN_DOMAIN ";
  CHECK(placed(domain + "omp -genv OMP_NUM_THREADS 4") == "0-3 4-7 8-11");
  CHECK(placed(domain + "2:compact") == "0-1 2-3 8-9");
  CHECK(placed(domain + "5") == "0-4 5-9 10-14");
  CHECK(placed(domain + "core -genv I_MPI_PIN_ORDER scatter") == "0-1 8-9 2-3");
  CHECK(placed(domain + "socket -genv I_MPI_PIN off") == ". . .");
  CHECK(placed(domain + "4:scatter --bind-to core") == "0-1 2-3 4-5");
  CHECK(placed(domain + "socket --map-by slot:PE=2") == "0-3 4-7 8-11");
  CHECK(placed("-genv I_MPI_PERHOST allcores -ppn 2 --bind-to none --hosts a,b") == "a a b b");
  CHECK(placed("-n 3 -env I_MPI_PIN_PROCESSOR_LIST 7,2-3") == "7 2 3");
  CHECK_THROWS_WITH(placed(domain + "4:scatter"), ContainsSubstring("I_MPI_PIN_DOMAIN"));
  const variable policy{"OMPI_MCA_rmaps_base_mapping_policy", "ppr:1:numa"};
  CHECK(placed("") == "0-7 8-15");
  CHECK(placed("--mca rmaps_base_mapping_policy ppr:1:node") == ".");
}

TEST_CASE("PBS and Grid Engine give the hosts and their slots") {
  const variable engine{"PE_HOSTFILE", file_with("a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,0\n")};
  CHECK(placed("--bind-to none") == "a a b");
  const variable pbs{"PBS_NODEFILE", file_with("b\nb\na\na\n")};
  CHECK(placed("--bind-to none") == "b b a a");
  file_with(mpixx::detail::host_name() + ".site.example\na.site.example\n");
  CHECK(placed("--bind-to none") == ". a.site.example");
}

TEST_CASE("what cannot be honoured is refused") {
  for (const auto& [options, cause] : std::vector<std::pair<const char*, const char*>>{
           {"-n 3 --map-by slot:PE=4", "room for 2 ranks"},
           {"-n 5 --map-by ppr:2:socket", "room for 4 ranks"},
           {"-n 9 -nooversubscribe", "room for 8 ranks"},
           {"--map-by ppr:2:l3cache:pe=2", "too few CPUs"},
           {"--map-by slot:pe=2 --bind-to socket", "only to core"},
           {"--bind-to l2cache", "no l2cache"},
           {"--bind-to user:16", "may use only 0-15"},
           {"--cpu-set 8", "no core 8"},
           {"--bind-to gpu", "must be share"},
           {"-ppn 1 --map-by ppr:2:socket", "give only one"},
           {"--map-by seq:file=a:file=b", "only one file"},
           {"-nolocal", "no other host"},
           {"-membind bind:0", "numactl"},
           {"--bind-to core true : --bind-to none", "differs between programs"},
       }) {
    CHECK_THROWS_WITH(placed(options), ContainsSubstring(cause));
  }
}

TEST_CASE("a package may have several NUMA domains, but a second kind of memory adds none") {
  CHECK(placed("--map-by ppr:1:numa", "pack:2 numa:2 core:2 pu:1") == "0-1 2-3 4-5 6-7");
  CHECK(placed("--map-by ppr:1:numa", "pack:2 [numa] [numa] core:2 pu:1") == "0-1 2-3");
}
