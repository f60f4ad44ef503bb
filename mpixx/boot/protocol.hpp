// What a launcher and its ranks agree on: PMI-1 lines, job names and exit statuses.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace mpixx::detail {

/// Far above any line that PMI-1's limits on keys and values allow.
inline constexpr std::size_t longest_pmi_line = 16384;

/// One line of PMI-1, such as `cmd=get key=colour`, without its newline.
class pmi_message {
 public:
  pmi_message() = default;
  explicit pmi_message(std::string line) : line_{std::move(line)} {}

  [[nodiscard]] const std::string& line() const { return line_; }
  [[nodiscard]] std::optional<std::string_view> find(std::string_view field) const;
  /// These two throw if the field is missing or malformed.
  [[nodiscard]] std::string_view at(std::string_view field) const;
  [[nodiscard]] int number(std::string_view field) const;

 private:
  std::string line_;
};

/// The decimal number that is the whole of `digits`.
std::optional<int> parse_integer(std::string_view digits);

/// A name that no other job has.
std::string fresh_job_name();

/// The exit status for an abort's error code. Only 8 bits survive, and 256 must not mean success.
constexpr int exit_status_of(int code) { return code != 0 && (code & 255) == 0 ? 1 : code & 255; }

}  // namespace mpixx::detail
