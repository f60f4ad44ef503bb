// Splits text into words, and converts between words and numbers or bytes.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpixx::detail {

/// Splits a text at each separator. Empty parts count, as they do in PATH. An empty text has none.
std::vector<std::string_view> parts_of(std::string_view whole, char separator);
/// Splits a text at any of the separators, and leaves out the empty parts.
std::vector<std::string> words_of(std::string_view whole, std::string_view separators);

/// Gives the last component of a path. It allocates nothing, so a signal handler may call it.
inline std::string_view file_name(std::string_view path) noexcept {
  return path.substr(path.rfind('/') + 1);
}

/// Gives the value of an environment variable, which is empty if the variable is not set.
inline std::string_view environment_value(const char* variable) noexcept {
  const char* const value = std::getenv(variable);
  return value != nullptr ? value : "";
}

/// Gives the number that `digits` spells, or nothing if it holds anything else or does not fit.
template <class Integer = int>
std::optional<Integer> parse_integer(std::string_view digits, int base = 10) {
  Integer value = 0;
  const auto [rest, problem] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (problem != std::errc{} || rest != digits.end()) return std::nullopt;
  return value;
}

/// This mark ends a word in hexadecimal. It also keeps the word from being empty, which Hydra
/// refuses.
inline constexpr char end_of_hex = '.';
/// Encodes any bytes as one word: two hexadecimal digits for each, and then `end_of_hex`.
std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view digits);

/// Gives bits that nobody can guess.
std::uint64_t random_word();
/// Gives two hexadecimal digits for each of so many bytes that nobody can guess.
std::string random_hex(std::size_t bytes);

/// Gives pointers to the strings and then a null, as exec wants them.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

}  // namespace mpixx::detail
