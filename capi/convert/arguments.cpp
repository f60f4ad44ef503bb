// The parts of argument conversion that are not worth inlining.
#include "capi/convert/arguments.hpp"

#include "capi/entry/reporting.hpp"

namespace mpixx::capi {

void fail_null(const char* parameter) {
  throw stray_error{errc::arg, text("{} is a null pointer", parameter)};
}

void fail_negative(errc error_class, const char* parameter, std::int64_t value) {
  fail(error_class, "{} is {}, but must not be negative", parameter, value);
}

int write_string(std::string_view text, char* to, std::size_t capacity) {
  if (capacity == 0) return 0;
  const std::size_t length = text.copy(to, capacity - 1);
  to[length] = '\0';
  return static_cast<int>(length);
}

std::string_view in::string(argument<const char*> given, std::size_t capacity) {
  const std::string_view text = string(given);
  if (text.size() >= capacity) {
    fail(errc::arg, "{} has {} characters, but may have at most {}", given.name, text.size(),
         capacity - 1);
  }
  return text;
}

std::vector<std::string> in::argv(argument<char**> given, int count) {
  std::vector<std::string> words;
  for (const char* word : elements(given, count)) {
    words.emplace_back(not_null(argument{word, "an element of argv"}));
  }
  return words;
}

std::vector<std::int64_t> in::count_array(argument<const int*> given, std::int64_t length) {
  const auto narrow = elements(given, length);
  return {narrow.begin(), narrow.end()};
}

}  // namespace mpixx::capi
