// Sets LD_AUDIT for `--drop-in`, and reads which libraries a program's file names.
#include "launch/drop_in/drop_in.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "launch/drop_in/mpich_names.hpp"
#include "launch/starting/process.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/words.hpp"

namespace mpixx::launch {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view audit_library = "libmpixx_drop_in.so";

/// What an ELF file asks of the loader. Any other file, or a damaged one, asks nothing.
struct linkage {
  explicit linkage(const std::string& path) : file_{path, std::ios::binary} {
    const auto header = read<Elf64_Ehdr>(0);
    if (std::memcmp(header.e_ident, ELFMAG "\2", SELFMAG + 1) != 0) return;
    std::vector<Elf64_Phdr> segments;
    std::vector<Elf64_Dyn> entries;
    for (int i = 0; i < header.e_phnum && file_; ++i) {
      const auto& segment =
          segments.emplace_back(read<Elf64_Phdr>(header.e_phoff + i * sizeof(Elf64_Phdr)));
      for (auto at = segment.p_offset; segment.p_type == PT_DYNAMIC; at += sizeof(Elf64_Dyn)) {
        if (entries.emplace_back(read<Elf64_Dyn>(at)).d_tag == DT_NULL) break;
      }
    }
    const auto strings = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
    if (strings == entries.end()) return;
    for (const Elf64_Phdr& segment : segments) {
      const std::uint64_t within = strings->d_un.d_ptr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || within >= segment.p_filesz) continue;
      for (const Elf64_Dyn& entry : entries) {
        has_rpath |= entry.d_tag == DT_RPATH;
        if (entry.d_tag != DT_NEEDED) continue;
        std::getline(file_.seekg(segment.p_offset + within + entry.d_un.d_val),
                     needed.emplace_back(), '\0');
      }
    }
  }

  std::vector<std::string> needed;
  bool has_rpath = false;  ///< That outranks LD_LIBRARY_PATH.

 private:
  /// Zeros past the end.
  template <class T>
  T read(std::uint64_t offset) {
    T value{};
    return file_.seekg(offset).read(reinterpret_cast<char*>(&value), sizeof value) ? value : T{};
  }

  std::ifstream file_;
};

/// Whether the user has swapped the library without our help.
bool path_leads_to_ours(const variables& environment, const std::string& library) {
  const auto folders = environment.find("LD_LIBRARY_PATH");
  if (folders == environment.end()) return false;
  for (const fs::path folder : detail::parts_of(folders->second, ':')) {
    std::error_code unreadable;
    if (fs::exists(folder / library, unreadable))
      return fs::exists(folder / audit_library, unreadable);
  }
  return false;
}

std::string hint_for(const program_request& request, bool drop_in) try {
  const program found{request};
  const linkage links{found.path};
  for (const std::string& library : links.needed) {
    if (std::ranges::find(mpich_names, library) != mpich_names.end()) {
      if (drop_in || (!links.has_rpath && path_leads_to_ours(found.environment, library))) break;
      return detail::text("is linked to MPICH or Intel MPI ({}); add --drop-in to run it on mpixx",
                          library);
    }
    if (library.starts_with("libmpi.so.") || library.starts_with("libmpi_mpifh.so.")) {
      return detail::text("is linked to another MPI ({}); build it again to run it on mpixx",
                          library);
    }
  }
  return {};
} catch (const std::runtime_error&) {
  return {};  // It may be on another host. If not, starting it says what is wrong.
}

void add_audit(variables& environment) {
  const fs::path ours =
      fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / audit_library;
  if (!fs::exists(ours)) {
    detail::fail(errc::other, "--drop-in needs an installed tree, but there is no {}",
                 ours.string());
  }
  const char* const inherited = std::getenv("LD_AUDIT");
  std::string& libraries =
      environment.try_emplace("LD_AUDIT", inherited != nullptr ? inherited : "").first->second;
  if (libraries.find(ours.string()) != std::string::npos) return;
  libraries = libraries.empty() ? ours.string() : ours.string() + ':' + libraries;
}

}  // namespace

void choose_library(job_request& job) {
  bool hinted = false;
  for (program_request& request : job.programs) {
    if (job.drop_in) add_audit(request.environment);
    const std::string hint = hinted ? "" : hint_for(request, job.drop_in);
    if (hint.empty()) continue;
    std::fputs(detail::text("mpiexec: {:?} {}\n", request.command.front(), hint).c_str(), stderr);
    hinted = true;
  }
}

}  // namespace mpixx::launch
