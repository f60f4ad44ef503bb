// Reads the small files that a command line names: lists of hosts, of ranks and of programs.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace mpixx::launch {

/// `origin` names the file in messages.
std::string read_text_file(const std::string& path, std::string_view origin);

/// Passes each line to `use`, whichever way it ends. An error from `use` gets the line's number.
void for_each_line(std::string_view lines, std::string_view origin,
                   const std::function<void(std::string_view line)>& use);

/// Splits a line of an app file at spaces. Quotes keep a word together, and a word that begins with
/// # ends the line. Nothing is expanded.
std::vector<std::string> words_of_line(std::string_view line);

std::string lower_case(std::string_view word);

}  // namespace mpixx::launch
