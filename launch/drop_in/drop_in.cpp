// Sets LD_AUDIT for `--drop-in`, and warns of programs that are linked to another MPI.
#include "launch/drop_in/drop_in.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "launch/drop_in/linkage.hpp"
#include "launch/drop_in/mpich_names.hpp"
#include "launch/starting/program.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view audit_library = "libmpixx_drop_in.so";

/// Says whether the program's run path or LD_LIBRARY_PATH already leads to our copy of a library.
bool path_leads_to_ours(const variables& environment, const linkage& links,
                        const std::string& library) {
  const auto given = environment.find("LD_LIBRARY_PATH");
  const std::string users = given != environment.end() ? given->second : "";
  const std::string folders =
      links.has_rpath ? links.run_path + ':' + users : users + ':' + links.run_path;
  for (const fs::path folder : detail::words_of(folders, ":")) {
    std::error_code unreadable;
    if (fs::exists(folder / library, unreadable))
      return fs::exists(folder / audit_library, unreadable);
  }
  return false;
}

std::string hint_for(const program_request& request, bool drop_in) try {
  const program found{request};
  const linkage links = linkage_of(found.path);
  for (const std::string& library : links.needed) {
    if (std::ranges::find(mpich_names, library) != mpich_names.end()) {
      if (drop_in || path_leads_to_ours(found.environment, links, library)) break;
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
  return {};  // The program may be on another host. If not, starting it says what is wrong.
}

void add_audit(variables& environment) {
  const fs::path ours =
      fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / audit_library;
  if (!fs::exists(ours)) {
    detail::fail(errc::other, "--drop-in needs an installed tree, but there is no {}",
                 ours.string());
  }
  std::string& libraries =
      environment.try_emplace("LD_AUDIT", detail::environment_value("LD_AUDIT")).first->second;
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
