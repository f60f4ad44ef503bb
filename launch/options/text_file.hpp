// Reads the small files that a command line names: lists of hosts, of ranks and of programs.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace mpixx::launch {

/// `origin` names the file in messages.
std::string read_text_file(const std::string& path, std::string_view origin);

/// Passes each line to `use`, whichever way it ends. An error from `use` gets the line's number.
void for_each_line(std::string_view lines, std::string_view origin,
                   const std::function<void(std::string_view line)>& use);

std::string lower_case(std::string_view word);

}  // namespace mpixx::launch
