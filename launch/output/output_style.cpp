// Fills in the patterns for labels and for the names of files.
#include "launch/output/output_style.hpp"

#include <array>
#include <chrono>
#include <ctime>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::launch {
namespace {

using detail::text;

const auto start_of_job = std::chrono::steady_clock::now();

std::string local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> written{};
  std::strftime(written.data(), written.size(), "%F %T", ::localtime_r(&now, &parts));
  return written.data();
}

std::string field(std::string_view letter, const stream_origin& origin) {
  using namespace std::chrono_literals;
  if (letter == "r") return text("{}", origin.rank);
  if (letter == "R") return text("{:0{}}", origin.rank, text("{}", origin.job_size).size());
  if (letter == "h") return origin.host_name;
  if (letter == "p") return text("{}", origin.host_number);
  if (letter == "g") return "0";  // Hydra numbers the jobs that it spawns, and the first is 0.
  if (letter == "s") return origin.is_errors ? "stderr" : "stdout";
  if (letter == "t") return text("{}", (std::chrono::steady_clock::now() - start_of_job) / 1s);
  if (letter == "T") return local_time();
  if (letter == "_") return " ";
  if (letter == "%") return "%";
  detail::fail(errc::arg, "%{} is no field; write %r for the rank, %h for its host, or %%", letter);
}

}  // namespace

std::string expand(std::string_view pattern, const stream_origin& origin) {
  std::string result;
  for (std::size_t mark = 0; (mark = pattern.find('%')) != std::string_view::npos;) {
    result.append(pattern.substr(0, mark)).append(field(pattern.substr(mark + 1, 1), origin));
    pattern.remove_prefix(mark + 2);
  }
  return result.append(pattern);
}

}  // namespace mpixx::launch
