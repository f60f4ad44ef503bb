// The PMI client against a scripted launcher that is not ours, and its parsers.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <string>
#include <vector>

#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/boot/pmi_job.hpp"
#include "mpixx/core/boot/wire/process_mapping.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"
#include "mpixx/error.hpp"

namespace {

using namespace mpixx::detail;
using Catch::Matchers::ContainsSubstring;

/// A launcher whose replies are ready in advance. The socket keeps them apart, as a real launcher's
/// pace would.
class scripted_launcher {
 public:
  explicit scripted_launcher(const std::vector<std::string>& replies) {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
    ours_ = descriptor{ends[0]};
    theirs_ = descriptor{ends[1]};
    for (const std::string& reply : replies) say(reply);
  }

  void say(const std::string& reply) {
    REQUIRE(::write(ours_.get(), (reply + '\n').data(), reply.size() + 1) > 0);
  }
  void hang_up() { ::shutdown(ours_.get(), SHUT_WR); }
  std::unique_ptr<job> join(int rank, int size) {
    return join_through_pmi(theirs_.get(), rank, size);
  }

  /// Gives the requests that have come since the last call.
  std::string heard() {
    std::string requests;
    std::array<char, 2048> line{};
    for (ssize_t n = 0; (n = ::recv(ours_.get(), line.data(), line.size(), MSG_DONTWAIT)) > 0;) {
      requests.append(line.data(), n);
    }
    return requests;
  }

 private:
  descriptor ours_;
  descriptor theirs_;
};

std::vector<std::string> plain_greeting(const std::string& mapping_reply) {
  return {"cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0",
          "cmd=maxes kvsname_max=256 keylen_max=16 vallen_max=6", "cmd=my_kvsname kvsname=7.0",
          "cmd=get_result " + mapping_reply};
}

}  // namespace

TEST_CASE("a field is found by its whole name") {
  const pmi_message message{"cmd=get_result  kvsname_max=1 kvsname=a=b rc=-1 "};
  CHECK(message.at("kvsname") == "a=b");
  CHECK(message.number("rc") == -1);
  CHECK_FALSE(message.find("name"));
  CHECK_THROWS_WITH(message.at("value"), ContainsSubstring("lacks the field value"));
  CHECK_THROWS_WITH(message.number("cmd"), ContainsSubstring("not a number"));
}

TEST_CASE("every form of process mapping gives the ranks of a machine") {
  CHECK(ranks_beside(1, 3, "(vector,(0,1,1))") == std::vector{0, 1, 2});
  CHECK(ranks_beside(2, 8, "(vector,(0,2,2))") == std::vector{2, 3, 6, 7});
  CHECK(ranks_beside(4, 5, "(vector,(0,1,3),(1,1,2))") == std::vector{3, 4});
  CHECK(ranks_beside(1, 7, "(vector,[0,(1,1,2)]x2,1)") == std::vector{1, 2, 4, 5, 6});
  CHECK(ranks_beside(0, 2, "(vector,[(0,4000000000,4000000000)]x4000000000)") == std::vector{0, 1});
}

TEST_CASE("a malformed process mapping is refused") {
  for (const char* mapping : {"", "(vector)", "(vector,(0,1))", "(vector,(0,0,0))", "(vector,-1)",
                              "(vector,[[0]x2]x2)", "(vector,(0,1,1)", "(vector,0)0"}) {
    CHECK_THROWS_WITH(ranks_beside(0, 2, mapping), ContainsSubstring("malformed"));
  }
}

TEST_CASE("a launcher with a plain greeting is asked for the job's name and layout") {
  scripted_launcher launcher{plain_greeting("rc=0 msg=success value=(vector,(0,2,2))")};
  const auto joined = launcher.join(3, 4);
  CHECK(joined->name() == "7.0");
  CHECK(std::vector(joined->local_ranks().begin(), joined->local_ranks().end()) ==
        std::vector{2, 3});
  launcher.say("cmd=appnum appnum=1");
  CHECK(joined->program_number() == 1);
}

TEST_CASE("with no mapping a rank shares its machine with nobody") {
  scripted_launcher launcher{plain_greeting("rc=-1 msg=key_not_found value=unknown")};
  const auto joined = launcher.join(3, 4);
  REQUIRE(joined->local_ranks().size() == 1);
  CHECK(joined->local_ranks()[0] == 3);
}

TEST_CASE("values and keys keep within the launcher's limits") {
  scripted_launcher launcher{plain_greeting("rc=1")};
  const auto joined = launcher.join(0, 2);
  launcher.heard();
  launcher.say("cmd=put_result rc=0");
  launcher.say("cmd=put_result rc=0");
  joined->publish("k", std::string{"\0\n\xff", 3});
  CHECK(launcher.heard() ==
        "cmd=put kvsname=7.0 key=0-k-0 value=000af\ncmd=put kvsname=7.0 key=0-k-1 value=f.\n");
  CHECK_THROWS_WITH(joined->publish("a_rather_long_key", ""), ContainsSubstring("at most 15"));
}

TEST_CASE("a launcher that refuses, babbles or hangs up is an error") {
  CHECK_THROWS_WITH(scripted_launcher{{"cmd=response_to_init rc=-1"}}.join(0, 2),
                    ContainsSubstring("refused"));
  CHECK_THROWS_WITH(scripted_launcher{{"hello"}}.join(0, 2), ContainsSubstring("answered"));
  scripted_launcher silent{{}};
  silent.hang_up();
  CHECK_THROWS_WITH(silent.join(0, 2), ContainsSubstring("closed its connection"));
}
