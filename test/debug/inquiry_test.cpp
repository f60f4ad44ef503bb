// The launcher's verdict on a deadlock, and the words of its reports.
#include "launch/reports/inquiry.hpp"

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

namespace mpixx::launch {
namespace {

struct two_ranks {
  bool says(int rank, int stamp, std::uint64_t balance, const std::string& more = "") {
    return judge.hear(rank, detail::pmi_message{"cmd=state stamp=" + std::to_string(stamp) +
                                                " balance=" + std::to_string(balance) + more});
  }
  bool answers(int rank, int stamp) {
    return says(rank, stamp, 0, " doing=. detail=. awaits=0,9,");
  }

  std::vector<int> asked;
  inquiry judge{2, [this](int rank) { asked.push_back(rank); }};
};

TEST_CASE_METHOD(two_ranks, "nobody is asked while a packet is on its way") {
  says(0, 1, 5);
  says(1, 1, 0);
  CHECK(asked.empty());
  says(1, 2, -5ULL);
  CHECK(asked == std::vector{0, 1});
}

TEST_CASE_METHOD(two_ranks, "a deadlock takes an unchanged answer from every rank") {
  says(0, 1, 0);
  says(1, 1, 0);
  CHECK_FALSE(answers(0, 1));
  SECTION("one that has gone on voids the sweep") {
    CHECK_FALSE(answers(1, 0));
    CHECK_FALSE(says(1, 2, 0));
    CHECK_FALSE(answers(1, 2));
    CHECK(answers(0, 1));
  }
  SECTION("an answer to an inquiry of before a change does not count") {
    CHECK_FALSE(says(0, 2, 0));
    CHECK_FALSE(answers(0, 2));
    CHECK_FALSE(answers(1, 1));
    CHECK(asked == std::vector{0, 1, 0, 1});
    CHECK(answers(1, 1));
    CHECK(judge.answer_of(1)->awaited == std::vector{0});
  }
}

TEST_CASE_METHOD(two_ranks, "a rank that has exited is not asked, and reads no packet") {
  SECTION("on one machine nothing else can be on its way") {
    says(0, 1, 5);
    judge.note_exit(1);
    CHECK(asked == std::vector{0});
    CHECK(says(0, 1, 5, " doing=. detail=. awaits=1,"));
  }
  SECTION("on a network something may be") {
    says(0, 1, 5, " network=1");
    judge.note_exit(1);
    CHECK(asked.empty());
  }
}

TEST_CASE("a cycle leaves out the ranks that only lead to it") {
  CHECK(
      describe_cycle(std::vector<activity>{{"", "", {3, 1}}, {"", "", {2}}, {"", "", {1}}, {""}}) ==
      "  a cycle of waits: rank 1 -> rank 2 -> rank 1\n");
  CHECK(describe_cycle(std::vector<activity>{{"", "", {1, 2}}, {"", "", {2}}, {""}}).empty());
}

TEST_CASE("complaints are one if only their numbers differ, and not if their places do") {
  const std::vector<std::pair<int, std::string>> said{{2, "bad 7 at a.c:1"},
                                                      {0, "bad 7 at a.c:1"},
                                                      {1, "bad 7 at a.c:1"},
                                                      {5, "bad 10 at a.c:1"},
                                                      {4, "bad 7 at a.c:2"}};
  CHECK(describe_complaints(said) ==
        "mpixx: ranks 0-2: bad 7 at a.c:1\n  likewise rank 5, with other numbers\n"
        "mpixx: rank 4: bad 7 at a.c:2\n");
}

}  // namespace
}  // namespace mpixx::launch
