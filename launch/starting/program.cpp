// Finds a program's file, and makes up its environment.
#include "launch/starting/program.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {
namespace {

namespace fs = std::filesystem;
using detail::fail_system;
using detail::text;

/// Gives the `errno` that says why `path` cannot be run, or 0.
int obstacle_to_running(const fs::path& path) {
  if (::access(path.c_str(), X_OK) != 0) return errno;
  return fs::is_directory(path) ? EISDIR : 0;
}

/// Searches PATH as a shell in the program's folder would. Then it tries that folder and mpiexec's
/// own, as other MPI launchers do.
std::string find_program(const program& wanted) {
  const std::string& name = wanted.command.front();
  std::vector<fs::path> folders;
  const auto search_path = wanted.environment.find("PATH");
  if (name.find('/') == std::string::npos && search_path != wanted.environment.end()) {
    for (const std::string_view folder : detail::parts_of(search_path->second, ':')) {
      folders.push_back(fs::path{wanted.directory} / folder);
    }
  }
  folders.insert(folders.end(), {wanted.directory, ""});
  int obstacle = ENOENT;
  for (const fs::path& folder : folders) {
    const int found = name.empty() ? ENOENT : obstacle_to_running(folder / name);
    if (found == 0) return fs::absolute(folder / name);
    if (::access((folder / name).c_str(), F_OK) == 0) obstacle = found;
  }
  throw unrunnable{text("cannot run {:?}", name), obstacle};
}

}  // namespace

unrunnable::unrunnable(const std::string& text, int error_number)
    : runtime_error{text + ": " + std::strerror(error_number)},
      status{error_number == ENOENT ? 127 : 126} {}

variables own_environment() {
  variables all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (char* equals = std::strchr(*entry, '='))
      all.emplace(std::string{*entry, equals}, equals + 1);
  }
  return all;
}

program::program(const program_request& request)
    : command{request.command}, directory{request.directory}, environment{request.environment} {
  if (!directory.empty()) {
    if (::access((directory + "/.").c_str(), X_OK) != 0) {
      fail_system(text("run in the folder {:?}", directory));
    }
    environment.emplace("PWD", fs::canonical(directory));
  }
  environment.merge(own_environment());
  path = find_program(*this);
}

}  // namespace mpixx::launch
