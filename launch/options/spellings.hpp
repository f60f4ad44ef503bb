// The options and variables of Open MPI's, MPICH's and Intel MPI's launchers, in terms of ours.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mpixx::launch {

struct translation {
  std::size_t words_used = 0;
  bool is_ignored = false;  ///< The option tunes something that mpixx does not have.
  /// Each option is a name and its values. One that begins with two dashes is ours, and any other
  /// must be translated in its turn.
  std::vector<std::vector<std::string>> options;
};

/// Translates the option that `words` begins with, or a variable that is given as `$NAME` and its
/// value. It gives nothing for a word that is no other launcher's, and throws for one that would
/// change placement or results and cannot be honoured.
std::optional<translation> translate(std::span<const std::string> words);

/// Lists the variables that `translate` knows. A later one overrules an earlier one.
std::vector<std::string> translated_variables();

}  // namespace mpixx::launch
