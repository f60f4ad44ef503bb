// Takes text apart into words, and turns words into numbers and bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mpixx::detail {

/// Empty parts count, as they do in PATH. An empty text has none.
std::vector<std::string_view> parts_of(std::string_view whole, char separator);
/// The parts that are not empty, between any of the separators.
std::vector<std::string> words_of(std::string_view whole, std::string_view separators);

/// Any bytes as one word of a line: two hexadecimal digits each, and `end_of_digits`. That also
/// keeps the word from being empty, which Hydra refuses.
inline constexpr char end_of_digits = '.';
std::string to_digits(std::string_view bytes);
std::string from_digits(std::string_view digits);
/// Two hexadecimal digits for each of so many bytes that nobody can guess.
std::string random_digits(std::size_t bytes);

/// Bits that nobody can guess.
std::uint64_t random_word();

/// For exec: pointers to the strings, and a null.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// The decimal number that is the whole of `digits`.
std::optional<int> parse_integer(std::string_view digits);

}  // namespace mpixx::detail
