// Splits text, and reads and writes digits.
#include "mpixx/core/base/strings.hpp"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {

std::vector<std::string_view> parts_of(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(whole, separator)) {
    parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

std::vector<std::string> words_of(std::string_view whole, std::string_view separators) {
  std::vector<std::string> words;
  while (!whole.empty()) {
    const std::string_view word = whole.substr(0, whole.find_first_of(separators));
    if (!word.empty()) words.emplace_back(word);
    whole.remove_prefix(std::min(word.size() + 1, whole.size()));
  }
  return words;
}

std::string to_hex(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += text("{:02x}", static_cast<unsigned char>(byte));
  return digits + end_of_hex;
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() > 1; digits.remove_prefix(2)) {
    const auto byte = parse_integer<unsigned char>(digits.substr(0, 2), 16);
    if (!byte) {
      fail(errc::other, "the launcher returned {:.40?}, which no mpixx rank published", digits);
    }
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  if (::getentropy(random.data(), bytes) != 0) fail_system("draw random bytes");
  return to_hex(random).substr(0, 2 * bytes);
}

std::uint64_t random_word() { return std::stoull(random_hex(8), nullptr, 16); }

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace mpixx::detail
