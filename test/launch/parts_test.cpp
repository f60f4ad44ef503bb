// How mpiexec merges lines, on a clock that is made up.
#include <catch2/catch_test_macros.hpp>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "launch/output/line_merger.hpp"

namespace {

using namespace mpixx::launch;

constexpr line_merger::clock::time_point start{};

struct merged {
  std::string text;
  line_merger lines{[](int rank) { return '[' + std::to_string(rank) + "] "; },
                    [this](std::string_view bytes) { text += bytes; }};
};

}  // namespace

TEST_CASE_METHOD(merged, "a line that comes in pieces is written whole") {
  lines.add(0, "ab", start);
  lines.add(1, "x\ny", start);
  lines.add(0, "c\n\n", start);
  CHECK(text == "[1] x\n[0] abc\n[0] \n");
}

TEST_CASE_METHOD(merged, "a prompt is shown, and other ranks wait for its line to end") {
  const auto later = start + line_merger::prompt_delay;
  lines.add(0, "size? ", start);
  lines.release_due(later);
  lines.add(1, "ready\n", later);
  CHECK(text == "[0] size? ");
  SECTION("which it does") {
    lines.add(0, "ok\n", later);
    lines.release_due(later);
    CHECK(text == "[0] size? ok\n[1] ready\n");
  }
  SECTION("but not for ever") {
    lines.release_due(later + line_merger::longest_wait);
    CHECK(text == "[0] size? \n[1] ready\n");
  }
  CHECK_FALSE(lines.holds_bytes());
}

TEST_CASE_METHOD(merged, "last lines with no newline are kept apart") {
  lines.add(0, "a", start);
  lines.add(1, "b", start);
  lines.end(1, start);
  lines.end(0, start);
  CHECK(text == "[1] b\n[0] a");
}

TEST_CASE_METHOD(merged, "however lines are cut, each rank's arrive whole and in order") {
  std::mt19937 random{1};
  std::vector<std::string> sent(3);
  auto now = start;
  for (int step = 0; step < 20000; ++step) {
    const auto rank = static_cast<int>(random() % 3);
    std::string piece(random() % 5, static_cast<char>('a' + (step % 26)));
    if (random() % 3 == 0) piece.insert(random() % (piece.size() + 1), "\n");
    sent[rank] += piece;
    lines.add(rank, piece, now);
    now += std::chrono::milliseconds{random() % 10};
    if (step % 10 == 0) lines.release_due(now);
  }
  for (int rank = 0; rank < 3; ++rank) {
    sent[rank] += '\n';
    lines.add(rank, "\n", now);
    lines.end(rank, now);
  }
  lines.release_due(now);
  std::vector<std::string> received(3);
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) {
    received.at(line.at(1) - '0') += line.substr(4) + '\n';
  }
  CHECK(received == sent);
}
