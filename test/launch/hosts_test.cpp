// Host lists and placement, and random bytes for every parser on the launcher's side.
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <chrono>
#include <cstdlib>
#include <random>

#include "launch/hosts/frames.hpp"
#include "launch/options/placement_options.hpp"
#include "launch/placement/binding.hpp"
#include "launch/placement/placement.hpp"
#include "launch/starting/pmi_server.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/name_table.hpp"
#include "mpixx/core/boot/wire/process_mapping.hpp"
#include "mpixx/core/boot/wire/value_table.hpp"
#include "mpixx/error.hpp"

namespace {

using namespace mpixx::launch;
using namespace mpixx::detail;
using Catch::Matchers::ContainsSubstring;

std::string shown(const host_list& hosts) {
  std::string text;
  for (const host_entry& each : hosts) text += each.name + ':' + std::to_string(each.slots) + ' ';
  return text;
}

host_list read(std::string_view lines) {
  host_list hosts;
  add_host_lines(hosts, lines, "file");
  return hosts;
}

/// Lists each rank's host, with a dot for this machine.
std::string placed(job_request job) {
  choose_hosts(job);
  std::string names;
  for (const int host : job.host_of_rank) {
    names += job.host_names[host].empty() ? "." : job.host_names[host];
  }
  return names;
}

program_request ranks(int count, std::string_view hosts = "") {
  program_request program;
  program.ranks = count;
  if (!hosts.empty()) add_hosts(program.hosts, hosts);
  return program;
}

std::string placed(const std::vector<program_request>& programs, std::string_view file,
                   int ranks_per_host = 0) {
  job_request job;
  job.programs = programs;
  if (!file.empty()) job.hosts = read(file);
  job.placement.mapping.ranks_per_host = ranks_per_host;
  return placed(job);
}

/// Passes mutations of the samples to `parse`, which may refuse one with an error, and do nothing
/// worse.
void fuzz(const std::vector<std::string>& samples,
          const std::function<void(const std::string&)>& parse) {
  std::minstd_rand random{1};
  int taken = 0;
  constexpr int tries = 20'000;
  for (int each = 0; each < tries; ++each) {
    std::string text = samples[random() % samples.size()];
    for (auto edits = 1 + random() % 3; edits != 0; --edits) {
      const std::string& other = samples[random() % samples.size()];
      const std::string piece = random() % 3 == 0
                                    ? std::string(random() % 2, static_cast<char>(random()))
                                    : other.substr(random() % other.size(), random() % 6);
      text.replace(random() % (text.size() + 1), random() % 4, piece);
    }
    try {
      parse(text);
      ++taken;
    } catch (const mpixx::error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  CHECK(taken > 0);
  CHECK(taken < tries);
}

}  // namespace

TEST_CASE("host files are read in the spellings of Open MPI and MPICH") {
  CHECK(
      shown(read("\xEF\xBB\xBF# rack 1\r\n\r\n  a slots=2 max_slots=4 # big\r\nb:3\r\n\tc\r\n")) ==
      "a:2 b:3 c:1 ");
  CHECK(shown(read("a slots = 2\rb max-slots=5\rc:2 ifhn=10.0.0.1 user=me\rme@d cpu=3")) ==
        "a:2 b:5 me@c:2 me@d:3 ");
  CHECK(shown(read("a SLOTS=2 Max_Slots=4\nb User=Me")) == "a:2 Me@b:1 ");
  CHECK(shown(read("n[08-10,3]x:2\nr[1-2]n[1-2]")) ==
        "n08x:2 n09x:2 n10x:2 n3x:2 r1n1:1 r1n2:1 r2n1:1 r2n2:1 ");
}

TEST_CASE("an address of IPv6 needs brackets only before a count") {
  CHECK(shown(read("fd00::2\nFD00:0::3 slots=2\n[fd00::4]:3\nme@[fd00::5]\n::ffff:10.0.0.1")) ==
        "fd00::2:1 fd00::3:2 fd00::4:3 me@fd00::5:1 10.0.0.1:1 ");
  CHECK(shown(ranks(0, "[fd00::1]:2,fd00::1:2,n[1-2]").hosts) ==
        "fd00::1:2 fd00::1:2:1 n1:1 n2:1 ");
}

TEST_CASE("names that lead to one host share its slots") {
  job_request job;
  job.programs = {ranks(4)};
  job.hosts = read("a\nB\nc\nd\ne");
  job.placement.mapping.ranks_per_host = 2;
  job.aliases = {{"b", "a"}, {"c", "d"}, {"d", ""}};
  CHECK(placed(job) == "aa..");
}

TEST_CASE("a mistake in a host file is named with its line") {
  CHECK_THROWS_WITH(read("a\r\n\r\nb slots=x"), ContainsSubstring("line 3: \"x\" is no number"));
  CHECK_THROWS_WITH(read("a 4"), ContainsSubstring("HOST:COUNT"));
  CHECK_THROWS_WITH(read("# none\n"), ContainsSubstring("names no host"));
  CHECK_THROWS_WITH(read("n[1-2000000000]"), ContainsSubstring("over 65536 hosts"));
  for (const char* address :
       {"a:2:3", "fd00::zz", "[fd00::2", "fe80::1%eth0", "-x@::1", "a;b@::1"}) {
    CHECK_THROWS_WITH(read(address),
                      ContainsSubstring("no host name") || ContainsSubstring("no number"));
  }
  for (const char* name : {"-x", "me@-x", "a;b", "$(a)", "n[1", "n[]", "n[,]", ":2", "a user=-x"}) {
    CHECK_THROWS_WITH(read(name), ContainsSubstring("no host name"));
  }
}

TEST_CASE("hosts take their slots in turn") {
  CHECK(placed({ranks(0)}, "") == ".");
  CHECK(placed({ranks(0)}, "localhost:2") == "..");
  CHECK(placed({ranks(0)}, "LocalHost\nA\na") == ".AA");
  CHECK(placed({ranks(5)}, "a\nb") == "ababa");
  CHECK(placed({ranks(0)}, "a:2\nlocalhost\na") == "aa.a");
  CHECK(placed({ranks(7)}, "a:2\nb:3") == "aabbbaa");
  CHECK(placed({ranks(0)}, "a:9\nb\na", 2) == "aabb");
  CHECK(placed({ranks(1), ranks(2), ranks(2, "c")}, "a:2\nb") == "aabcc");
  CHECK(placed({ranks(1, "a,b"), ranks(0)}, "") == "ab");
  CHECK(placed({ranks(5)}, "a slots=1 max_slots=1\nb") == "abbbb");
  CHECK_THROWS_WITH(placed({ranks(3)}, "a max_slots=2"), ContainsSubstring("room for 2 ranks"));
  CHECK_THROWS_WITH(placed({ranks(0)}, "a:65536\nb"), ContainsSubstring("at most 65536"));
}

TEST_CASE("an allocation of Slurm gives the hosts and their slots") {
  ::setenv("SLURM_JOB_ID", "7", 1);
  ::setenv("SLURM_JOB_NODELIST", "n[1-2],x", 1);
  ::setenv("SLURM_TASKS_PER_NODE", "2(x2),1", 1);
  CHECK(placed({ranks(0)}, "") == "n1n1n2n2x");
  CHECK(placed({ranks(2)}, "a") == "aa");
  CHECK(placed({ranks(0)}, "N1.site.example\nn1\nX", 1) == "n1x");
  ::setenv("SLURM_JOB_NODELIST", "n1,n1.b", 1);
  CHECK(placed({ranks(0)}, "") == "n1n1n1.bn1.b");
  ::setenv("SLURM_JOB_NODELIST", "localhost", 1);
  CHECK(placed({ranks(0)}, "") == "..");
  ::unsetenv("SLURM_JOB_ID");
}

TEST_CASE("the table of values has every rank's, and no damage to it does harm") {
  std::vector<std::string> entries(3);
  add_to_entry(entries[0], "key", "old");
  add_to_entry(entries[0], "key", std::string{"\0a", 2});
  add_to_entry(entries[2], "empty", "");
  const std::string table = make_value_table(entries);
  CHECK(find_in_table(table, 0, "key") == std::string{"\0a", 2});
  CHECK(find_in_table(table, 2, "empty") == "");
  CHECK_FALSE(find_in_table(table, 1, "key"));
  CHECK_FALSE(find_in_table(table, 2, "key"));
  CHECK_FALSE(find_in_table("", 2, "key"));
  fuzz({table}, [](const std::string& text) {
    const auto found = find_in_table(text, 0, "key");
    if (!found) throw mpixx::error{mpixx::errc::other, "no value"};
    if (found->end() > text.data() + text.size()) FAIL(text);
  });
}

TEST_CASE("a greeting that is never answered ends at its deadline") {
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const descriptor ours{ends[0]};
  const descriptor silent{ends[1]};
  CHECK_THROWS_AS(exchange_messages(ours.get(), "", std::chrono::steady_clock::now()),
                  mpixx::error);
}

TEST_CASE("any placement comes back from its process mapping, and a regular one is short") {
  std::minstd_rand random{1};
  for (int each = 0; each < 3000; ++each) {
    std::vector<int> machines;
    const std::size_t size = 1 + random() % 30;
    while (machines.size() < size) machines.insert(machines.end(), 1 + random() % 2, random() % 3);
    REQUIRE(machines_in(process_mapping_of(machines), static_cast<int>(machines.size())) ==
            machines);
  }
  std::vector<int> machines(65536);
  for (int rank = 0; rank < 65536; ++rank) machines[rank] = rank / 2 % 1000;
  CHECK(process_mapping_of(machines) == "(vector,(0,1000,2))");
}

TEST_CASE("no bytes harm the readers of placement, or bind a rank outside its machine") {
  const machine hardware{"0-5/0-3;4-5/0-3;4-5/0-1;2-3;4-5///0-1;2-3;4-5/0;1;2;3;4;5"};
  fuzz({"ppr:2:package:pe=2 core", "core:2 hwthread:3", "pe-list=0,2:ordered cpu-list:ordered",
        "l3:pe=1:oversubscribe user:0+2,1-3", "numa share", "package:bunch list:0-3"},
       [&](const std::string& text) {
         placement_policy policy;
         read_mapping(policy, text.substr(0, text.find(' ')));
         policy.binding = read_binding(text.substr(text.find(' ') + 1));
         capacity_of(hardware, policy);
         for (const seat& each : seats_on(hardware, policy, 1 + std::ssize(text) % 7)) {
           if (!std::ranges::includes(hardware.allowed(), each.bound)) FAIL(text);
         }
       });
  fuzz({"rank 0=a slot=1:0;0:0-1\r\n", "rank 1=+n0 slot=0:*\nrank 0=b slot=1,2 # x"},
       [&](const std::string& text) {
         for (const rank_file_entry& each : read_rank_lines(text, "file")) {
           const processors bound = processors_of(hardware, level::core, each.cpus);
           if (bound.empty() || !std::ranges::includes(hardware.allowed(), bound)) FAIL(text);
         }
       });
}

TEST_CASE("no bytes harm the readers of host files, mappings, PMI lines and frames") {
  fuzz({"a slots=2 max_slots=4 # x\r\n", "n[01-03,7]:2 user=me\n", "10.0.0.1:4\nb",
        "[fd00::1]:2\n::2"},
       [](const std::string& text) {
         for (const host_entry& each : read(text)) {
           if (each.slots < 1 || each.name.empty() || each.name[0] == '-' ||
               each.name.find_first_of(" ;$`'\"\n") != std::string::npos) {
             FAIL(text);
           }
         }
       });
  fuzz({"(vector,(0,2,2),(4000000000,1,3))", "(vector,[0,(1,1,2)]x2,1)"},
       [](const std::string& text) {
         if (machines_in(text, 9).size() != 9) FAIL(text);
       });

  pmi_server server{std::vector{0, 0}, std::vector{0, 1},
                    [](int /*rank*/, const std::string& line) {
                      if (!line.starts_with("cmd=") || !line.ends_with('\n')) FAIL(line);
                    },
                    [](int /*run*/, std::string_view /*table*/) {}};
  name_table names;
  fuzz({"cmd=init pmi_version=1", "cmd=put key=a value=00ff.", "cmd=get key=a", "cmd=barrier_in",
        "cmd=ready entry=61.", "cmd=await_ready", "cmd=rejoin", "cmd=await_exit",
        "cmd=get key=a of=1", "cmd=finalize", "cmd=publish_name service=61. port=62.",
        "cmd=lookup_name service=61."},
       [&](const std::string& text) {
         const pmi_message request{text};
         if (name_table::serves(request)) {
           from_hex(pmi_message{names.serve(request)}.find("port").value_or("."));
         } else {
           server.serve(static_cast<int>(text.size() % 2), request);
         }
       });

  fuzz({encode({frame_kind::pmi, 3, "cmd=x\n"}) + encode({frame_kind::errors, 1})},
       [](const std::string& text) {
         frame_reader reader;
         std::string again;
         for (const char& byte : text) {
           if (!reader.add({&byte, 1}, [&](const frame& each) { again += encode(each); })) {
             throw mpixx::error{mpixx::errc::other, "no frame"};
           }
         }
         if (!text.starts_with(again)) FAIL(text);
       });
}
