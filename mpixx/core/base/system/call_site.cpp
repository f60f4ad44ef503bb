// Walks the stack, and turns addresses into source lines.
#include "mpixx/core/base/system/call_site.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unwind.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <map>
#include <mutex>
#include <sstream>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::detail {
namespace {

// A mark is a run of frames, each "\x1c" OFFSET " " FILE "\x1d".
constexpr char frame_start = '\x1c';
constexpr char frame_end = '\x1d';
/// The first frames may be templates of the native API, or code with no debug information.
constexpr int most_frames = 6;

bool is_the_programs(std::string_view library) noexcept {
  return std::ranges::none_of(
      std::array{"libmpi", "libc.so", "libstdc++", "libgcc_s", "linux-vdso"},
      [&](const char* ours) { return file_name(library).starts_with(ours); });
}

/// Gives two lines for each function that is inlined at an address: its name, and its source line.
std::string ask_addr2line(const std::string& file, const std::string& offset) {
  // A report must not wait for the debug information of a huge program.
  static std::chrono::milliseconds time_left{5000};
  std::array<int, 2> ends{};
  if (time_left.count() <= 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const descriptor from{ends[0]};
  descriptor to{ends[1]};
  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_adddup2(&streams, to.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&streams, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::array<const char*, 5> words{"addr2line", "-Cfie", file.c_str(), offset.c_str(), nullptr};
  // With no environment, addr2line asks no server for debug information.
  std::array<char*, 1> no_variables{};
  pid_t child = 0;
  const int failure = ::posix_spawnp(&child, words[0], &streams, nullptr,
                                     const_cast<char**>(words.data()), no_variables.data());
  ::posix_spawn_file_actions_destroy(&streams);
  if (failure != 0) return "";
  to = {};
  const auto began = std::chrono::steady_clock::now();
  std::string said;
  std::array<char, 4096> block;
  for (pollfd wanted{from.get(), POLLIN, 0}; ::poll(&wanted, 1, time_left.count()) > 0;) {
    const ssize_t count = ::read(from.get(), block.data(), block.size());
    if (count <= 0) break;
    said.append(block.data(), count);
  }
  time_left -= duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - began);
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  return said;
}

struct location {
  std::string text;
  bool is_line = false;
};

location locate(std::string_view frame) {
  const std::string offset{frame.substr(0, frame.find(' '))};
  const std::string file{frame.substr(std::min(offset.size() + 1, frame.size()))};
  std::istringstream said{ask_addr2line(file, offset)};
  location found{text("{}+{}", file_name(file), offset)};
  for (std::string function, line; std::getline(said, function) && std::getline(said, line);) {
    line.erase(std::min(line.find(" (discriminator"), line.size()));
    if (line.ends_with('?') || line.ends_with(":0")) {
      if (function != "??") found.text = text("{:.200} ({})", function, found.text);
      break;
    }
    if (line.find("mpixx/") != std::string::npos && line.find(".hpp:") != std::string::npos)
      continue;
    std::error_code ignored;
    const std::string here = std::filesystem::current_path(ignored) / "";
    return {line.starts_with(here) ? line.substr(here.size()) : line, true};
  }
  return found;
}

}  // namespace

bool call_site::add_frame(const char* instruction) noexcept {
  Dl_info symbol{};
  link_map* object = nullptr;
  if (::dladdr1(instruction, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) {
    return true;
  }
  if (!is_the_programs(object->l_name)) {
    std::string_view name = symbol.dli_sname != nullptr ? symbol.dli_sname : "";
    if (name.starts_with("PMPI")) name.remove_prefix(1);
    if (frames_ == 0 && name.starts_with("MPI")) call = name;
    return true;
  }
  std::array<char, 1024> program{};
  const char* file = object->l_name;
  if (*file == '\0' && ::readlink("/proc/self/exe", program.data(), program.size() - 1) > 0) {
    file = program.data();
  }
  const std::size_t room = mark_.size() - length_;
  const std::size_t needed =
      fmt::format_to_n(&mark_[length_], room, "{}{:#x} {}{}", frame_start,
                       reinterpret_cast<std::uintptr_t>(instruction) - object->l_addr, file,
                       frame_end)
          .size;
  if (needed >= room) return false;
  length_ += needed;
  return ++frames_ < most_frames;
}

call_site call_site::of_this_thread() noexcept {
  call_site found;
  ::_Unwind_Backtrace(
      [](_Unwind_Context* frame, void* site) {
        int interrupted = 0;
        const auto* next = reinterpret_cast<const char*>(::_Unwind_GetIPInfo(frame, &interrupted));
        const bool more = next != nullptr && static_cast<call_site*>(site)->add_frame(
                                                 interrupted != 0 ? next : next - 1);
        return more ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &found);
  return found;
}

call_site call_site::returning_to(const void* address) noexcept {
  call_site found;
  found.add_frame(static_cast<const char*>(address) - 1);
  return found;
}

std::string with_source_lines(std::string_view marked) {
  static std::mutex guard;
  static auto& known = *new std::map<std::string, location>;
  const std::scoped_lock held{guard};
  std::string plain;
  for (std::size_t start = 0; (start = marked.find(frame_start)) != std::string_view::npos;) {
    plain += marked.substr(0, start);
    marked.remove_prefix(start);
    location best;
    while (marked.starts_with(frame_start)) {
      const std::size_t end = std::min(marked.find(frame_end), marked.size());
      const std::string frame{marked.substr(1, end - 1)};
      marked.remove_prefix(std::min(end + 1, marked.size()));
      if (best.is_line) continue;
      if (!known.contains(frame)) known[frame] = locate(frame);
      if (best.text.empty() || known[frame].is_line) best = known[frame];
    }
    plain += best.text;
  }
  return plain += marked;
}

}  // namespace mpixx::detail
