// Sets LD_AUDIT for `--drop-in`, and warns of programs that are linked to another MPI.
#include "launch/drop_in/drop_in.hpp"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "launch/drop_in/linkage.hpp"
#include "launch/drop_in/replaced_libraries.hpp"
#include "launch/starting/program.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {
namespace {

namespace fs = std::filesystem;

/// Open MPI speaks no PMI-1, so mpiexec would never hear of it. This variable asks it for a
/// component that does not exist, at which its MPI_Init fails and prints the component's name. A
/// comma would end that name.
constexpr std::pair<const char*, const char*> open_mpi_guard{
    "OMPI_MCA_hook",
    "(none. This process has loaded Open MPI but was started by the mpiexec of mpixx. It would be "
    "a world of one. Add --drop-in to run it on mpixx.)"};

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
    const auto* const known =
        std::ranges::find(replaced_libraries, library, &replaced_library::name);
    if (known != replaced_libraries.end()) {
      if (drop_in || path_leads_to_ours(found.environment, links, library)) break;
      return detail::text("is linked to {} ({}); add --drop-in to run it on mpixx", known->maker,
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

/// Puts an item at the front of a variable's list, unless it is there.
void prepend(variables& environment, const char* name, const std::string& item, char separator) {
  std::string& list = environment.try_emplace(name, detail::environment_value(name)).first->second;
  if (list.find(item) == std::string::npos) list = list.empty() ? item : item + separator + list;
}

void add_audit(variables& environment) {
  const fs::path ours =
      fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / audit_library;
  if (!fs::exists(ours)) {
    detail::fail(errc::other, "--drop-in needs an installed tree, but there is no {}",
                 ours.string());
  }
  prepend(environment, "LD_AUDIT", ours, ':');
  // With any audit library, glibc's last clean-up for Valgrind frees memory that is not malloc's.
  prepend(environment, "VALGRIND_OPTS", "--run-libc-freeres=no", ' ');
}

}  // namespace

void choose_library(job_request& job) {
  for (program_request& request : job.programs) {
    if (job.drop_in) add_audit(request.environment);
    const std::string hint = job.knows_of_other_library ? "" : hint_for(request, job.drop_in);
    if (hint.empty()) continue;
    std::fputs(detail::text("mpiexec: {:?} {}\n", request.command.front(), hint).c_str(), stderr);
    job.knows_of_other_library = true;
  }
  if (job.size() == 1 && job.knows_of_other_library) return;
  for (program_request& request : job.programs) {
    request.environment.insert(open_mpi_guard);
    if (job.size() > 1) request.environment.insert(detail::pmix_guard);
  }
}

std::string other_library_warning(const job_request& job, const std::string& rank) {
  return detail::text("mpiexec: {} has loaded another MPI library, and runs on that; {}\n", rank,
                      job.drop_in ? "--drop-in cannot replace it, so build the program again"
                                  : "add --drop-in to run it on mpixx");
}

}  // namespace mpixx::launch
