// Reads the small files that a command line names: lists of hosts, of ranks and of programs.
#include "launch/options/text_file.hpp"

#include <fcntl.h>

#include <array>
#include <cctype>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::launch {

using detail::fail;

std::string read_text_file(const std::string& path, std::string_view origin) {
  constexpr std::size_t longest_file = 16 << 20;
  const detail::descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string lines;
  std::array<char, 4096> block;
  for (ssize_t count = 1; count != 0; lines.append(block.data(), count)) {
    if (!file || (count = ::read(file.get(), block.data(), block.size())) < 0) {
      detail::fail_system(detail::text("read {}", origin));
    }
    if (lines.size() > longest_file) fail(errc::arg, "{} has over 16 MiB", origin);
  }
  return lines;
}

void for_each_line(std::string_view lines, std::string_view origin,
                   const std::function<void(std::string_view line)>& use) {
  if (lines.starts_with("\xEF\xBB\xBF")) lines.remove_prefix(3);
  if (lines.find('\0') != std::string_view::npos) {
    fail(errc::arg, "{} is not text in ASCII or UTF-8", origin);
  }
  for (int number = 1; !lines.empty(); ++number) {
    const std::string_view line = lines.substr(0, lines.find_first_of("\r\n"));
    lines.remove_prefix(line.size());
    lines.remove_prefix(lines.starts_with("\r\n") ? 2 : lines.empty() ? 0 : 1);
    try {
      use(line);
    } catch (const error& problem) {
      fail(errc::arg, "{}, line {}: {}", origin, number, problem.what());
    }
  }
}

std::vector<std::string> words_of_line(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (const char each : line) {
    if (quote == 0 && (each == ' ' || each == '\t')) {
      in_word = false;
      continue;
    }
    if (!in_word && each == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote != 0 ? each == quote : each == '"' || each == '\'') {
      quote = quote != 0 ? '\0' : each;
    } else {
      words.back() += each;
    }
  }
  if (quote != 0) fail(errc::arg, "a quote is not closed");
  return words;
}

std::string lower_case(std::string_view word) {
  std::string lower{word};
  for (char& each : lower) each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  return lower;
}

}  // namespace mpixx::launch
