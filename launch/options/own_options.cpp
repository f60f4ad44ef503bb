// Declares each of mpiexec's own options once, with its help and its effect.
#include "launch/options/own_options.hpp"

#include <cstdlib>
#include <utility>

#include "launch/options/placement_options.hpp"
#include "launch/options/text_file.hpp"
#include "launch/reports/status_query.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/version.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;
using std::string;

std::string settings_listing() {
  std::string listing = "Each setting is an environment variable. A size may end in K, M or G.\n\n";
  for (const auto& declared : detail::all_settings) {
    const std::string_view now = detail::setting{declared}.text();
    listing += text("{} (default: {}{})\n    {}\n", declared.variable, declared.default_value,
                    now != declared.default_value ? text("; now: {}", now) : "", declared.meaning);
  }
  return listing +
         "MPIXX_CC, MPIXX_CXX, MPIXX_FC (default: cc, c++, gfortran)\n"
         "    the compilers that mpicc, mpicxx and mpifort run\n";
}

constexpr const char* help_footer = R"(
A LEVEL is package, numa, l3cache, l2cache, l1cache, core or hwthread.
Long options also work with one dash, as in -np 4. The options of Open MPI's,
MPICH's and Intel MPI's launchers work too; man mpiexec says where they are listed.
The exit status is that of the first rank to fail. With --survive it is 0 if a
rank has finished, and all that have not died have finalized and exited with 0.

EXAMPLES:
  mpicc solver.c -o solver && mpiexec -n 4 ./solver
  mpiexec -n 1 ./manager : -n 8 --env OMP_NUM_THREADS 2 ./worker
  mpiexec --hosts a,b --map-by ppr:2:package:PE=8 ./solver
)";

/// Applies `NAME=VALUE`. A bare `NAME` stands for its present value, if it has one.
void assign(variables& environment, const string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == 0) fail(errc::arg, "{:?} has no variable's name before its =", assignment);
  if (equals != string::npos) {
    environment[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  } else if (const char* const value = std::getenv(assignment.c_str())) {
    environment[assignment] = value;
  }
}

int rank_count(const string& digits) { return count_in(digits, "the number of ranks"); }

std::chrono::seconds grace_in(const string& digits) {
  const int seconds = detail::parse_integer(digits).value_or(-1);
  if (seconds < 0) fail(errc::arg, "--grace is {:?}, but must be whole seconds", digits);
  return std::chrono::seconds{seconds};
}

int input_rank_in(const string& value) {
  const int rank = detail::parse_integer(value).value_or(-1);
  if (rank < 0 && value != "none") {
    fail(errc::arg, "--stdin is {:?}, but must be one rank, or none", value);
  }
  return rank;
}

/// Open MPI also takes the last word of a handler's name.
string error_handler_in(const string& name) {
  const string given = lower_case(name);
  for (const string known : {"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"}) {
    if (given == known || given == known.substr(known.rfind('_') + 1)) return known;
  }
  fail(errc::arg,
       "the initial error handler is {:?}, but must be mpi_errors_are_fatal, mpi_errors_abort or "
       "mpi_errors_return",
       name);
}

string checked_pattern(const string& pattern) {
  expand(pattern, {});
  return pattern;
}

void set_own(const char* name, const string& value) { ::setenv(name, value.c_str(), 1); }

std::function<void(const string&)> store(string& place) {
  return [&place](const string& value) { place = value; };
}

}  // namespace

std::chrono::seconds seconds_in(const char* source, std::string_view digits) {
  const int seconds = detail::parse_integer(digits).value_or(-1);
  if (seconds < 0)
    fail(errc::arg, "{} is {:?}, but must be whole seconds, or 0 for no limit", source, digits);
  return std::chrono::seconds{seconds};
}

own_options::own_options() {
  add_program_options();
  add_placement_options();
  add_stream_options();
  add_debugging_options();
  add_general_options();
  add_hidden_options();
}

void own_options::add_program_options() {
  add_option("-n,--np", "COUNT",
             "how many ranks run this program (default: 1, or the hosts' slots)",
             [this](const string& count) { part.program.ranks = rank_count(count); });
  add_option("--env", "NAME VALUE", "set a variable for this program",
             [this](const string& assignment) { assign(part.program.environment, assignment); });
  add_option("-x,--genv", "NAME=VALUE", "set a variable for every program; also -genv NAME VALUE",
             [this](const string& assignment) { assign(all.program.environment, assignment); });
  add_option("--wdir,--wd", "FOLDER", "where this program runs", store(part.program.directory));
  add_option("--app", "FILE", "a file with a program and its options on each line",
             store(app_file));
}

void own_options::add_placement_options() {
  placement_policy& policy = job.placement;
  add_option("--host,-H", "HOST[:SLOTS],...", "where this program runs",
             [this](const string& list) { add_hosts(part.program.hosts, list); });
  add_option("--hosts", "HOST[:SLOTS],...", "where the job runs",
             [this](const string& list) { add_hosts(listed_hosts(), list); });
  add_option("--hostfile,--machinefile", "FILE", "the same from a file, with a host on each line",
             [this](const string& path) { add_host_file(listed_hosts(), path); });
  add_option("-N,--ppn", "COUNT", "how many ranks each host takes in its turn",
             [&](const string& count) { policy.mapping.ranks_per_host = rank_count(count); });
  add_option("--map-by", "HOW", "slot, node, LEVEL or ppr:COUNT:LEVEL; add :PE=CORES for each rank",
             [&](const string& value) { read_mapping(policy, value); });
  add_option("--rank-by", "HOW", "the order of ranks: slot, node, fill, span or LEVEL",
             [&](const string& value) { policy.ranking = read_ranking(value); });
  add_option("--bind-to", "HOW", "share (default), none, LEVEL[:COUNT] or user:LIST",
             [&](const string& value) { policy.binding = read_binding(value); });
  add_option("--cpu-set", "LIST", "use only these cores of each host",
             [&](const string& list) { policy.mapping.cpu_set = numbers_in(list); });
  add_option("--rankfile", "FILE", "a file with each rank's host and cores",
             [&](const string& path) {
               const string origin = text("the rank file {:?}", path);
               policy.mapping.rank_file = read_rank_lines(read_text_file(path, origin), origin);
             });
  add_switch("--report-bindings", "show each rank's host and processors", job.reports_bindings);
  add_switch("--dry-run", "show them, and start no rank", job.is_dry_run);
  add_flag(
      "--verbose",
      [this] {
        job.is_verbose = true;
        all.program.environment["MPIXX_VERBOSE"] = "1";
      },
      "show the launcher, hosts, placement and network, and why");
  add_option("--iface", "NAME", "the network between hosts; it sets MPIXX_INTERFACE",
             [](const string& name) { set_own("MPIXX_INTERFACE", name); });
}

void own_options::add_stream_options() {
  output_style& style = job.output;
  add_flag("-l,--label", [&] { style.label = "[%r] "; }, "start each line of output with its rank");
  add_switch("--timestamp", "start each line of output with the time", style.has_timestamps);
  add_option("--stdout", "FILE", "write output there; %r is the rank and %h its host",
             [&](const string& pattern) { style.output_files = checked_pattern(pattern); });
  add_option("--stderr", "FILE", "the same for standard error",
             [&](const string& pattern) { style.error_files = checked_pattern(pattern); });
  add_option("--stdin", "RANK|none", "the rank that reads standard input (default: 0)",
             [this](const string& rank) { job.input_rank = input_rank_in(rank); });
}

void own_options::add_debugging_options() {
  variables& everywhere = all.program.environment;
  add_flag(
      "--check", [&] { everywhere["MPIXX_CHECK"] = "1"; },
      "check types, collectives, buffers, windows and leaks");
  add_flag(
      "--check-continue",
      [&] { everywhere["MPIXX_CHECK"] = everywhere["MPIXX_CHECK_CONTINUE"] = "1"; },
      "check, and go on after a finding");
  add_option("--check-skip", "NAMES", "check, but leave these checks out",
             [&](const std::string& names) {
               everywhere["MPIXX_CHECK"] = "1";
               string& skipped = everywhere["MPIXX_CHECK_SKIP"];
               skipped += skipped.empty() ? names : ',' + names;
             });
  add_flag(
      "--profile", [&] { everywhere.emplace("MPIXX_PROFILE", "summary"); },
      "print time, calls and bytes for each MPI function");
  add_option("--timeline", "FILE", "also write every call to a file that Perfetto opens",
             [&](const std::string& file) {
               job.timeline = file;
               everywhere["MPIXX_PROFILE"] = "timeline";
             });
  add_option("--timeout", "SECONDS",
             "then show what the ranks do, and end the job; also MPIEXEC_TIMEOUT",
             [&](const std::string& seconds) { job.timeout = seconds_in("--timeout", seconds); });
  add_option("--status", "PID", "show what the ranks of a running mpiexec do",
             [](const std::string& id) {
               const auto process = detail::parse_integer(id);
               if (!process)
                 fail(errc::arg, "--status is {:?}, but must be the process id of an mpiexec", id);
               throw answer{status_of(*process)};
             });
}

void own_options::add_general_options() {
  add_option("--usize", "COUNT", "the value of MPI_UNIVERSE_SIZE", [this](const string& count) {
    all.program.environment["MPIXX_UNIVERSE_SIZE"] = std::to_string(rank_count(count));
  });
  add_option("--grace", "SECONDS", "time from a forwarded signal to SIGKILL (default: 5)",
             [this](const string& seconds) { job.grace = grace_in(seconds); });
  add_flag(
      "--survive", [this] { survival = true; }, "go on when ranks die or hosts are lost (ULFM)");
  add_option("--initial-errhandler", "NAME",
             "mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return",
             [this](const string& name) {
               all.program.environment["MPIXX_INITIAL_ERRHANDLER"] = error_handler_in(name);
             });
  add_switch("--drop-in", "run programs built for another MPI on mpixx", job.drop_in);
  add_question("--settings", "list the library's settings", settings_listing);
  add_question("-V,--version", "show the version",
               [] { return text("mpiexec (mpixx) {}\n", library_version); });
  add_question("-h,--help", "show this text", [this] { return help() + help_footer; });
}

/// Adds what other launchers' options are translated to, and `--help` leaves out.
void own_options::add_hidden_options() {
  hide_the_rest();
  mapping_policy& mapping = job.placement.mapping;
  add_option("--path", "", "", store(part.search_path));
  add_option("--gpath", "", "", store(all.search_path));
  add_option("--gwdir", "", "", store(all.program.directory));
  add_option("--pass", "", "", store(part.program.passed_variables));
  add_option("--gpass", "", "", store(all.program.passed_variables));
  add_option("--default-hostfile", "", "", store(job.default_host_file));
  // MPICH gives a bare name one slot, whatever the mapping.
  add_option("-f", "", "", [this](const string& path) {
    host_list& hosts = listed_hosts();
    add_host_file(hosts, path);
    for (host_entry& each : hosts) each.states_slots = true;
  });
  add_switch("--no-local", "", mapping.avoids_this_machine);
  add_switch("--all-local", "", mapping.stays_on_this_machine);
  add_flag("--oversubscribe", [&] { mapping.oversubscribes = true; }, "");
  // Intel MPI's order of domains is a mapping within each host, with none of Open MPI's defaults.
  add_option("--spread-over", "", "", [&](const string& value) {
    placement_policy said;
    read_mapping(said, value);
    if (mapping.is_explicit) return;
    mapping.kind = said.mapping.kind;
    mapping.bunches = said.mapping.bunches;
  });
  add_option("--label-with", "", "",
             [this](const string& pattern) { job.output.label = checked_pattern(pattern); });
  add_option("--survives", "", "", [this](const string& value) {
    if (!reads_variables || !survival) survival = value == "1";
  });
  add_switch("--tee", "", job.output.tees);
  add_switch("--merge-stderr", "", job.output.merges_errors);
  add_switch("--report-statuses", "", job.reports_statuses);
  add_switch("-q,--quiet", "", is_quiet);
  add_option("--launch-by", "", "", [](const string& name) { set_own("MPIXX_LAUNCHER", name); });
  // Open MPI takes a list of commands to try, as in "ssh : rsh".
  add_option("--ssh", "", "", [this](const string& line) {
    if (reads_variables && std::getenv("MPIXX_SSH") != nullptr) return;
    set_own("MPIXX_SSH", line.substr(0, line.find(" : ")));
  });
  add_option("--ssh-options", "", "", store(ssh_options));
}

/// A list that a later part gives, once the job has one, is for that part's program alone.
host_list& own_options::listed_hosts() {
  if (!first_part_with_hosts_) first_part_with_hosts_ = job.programs.size();
  return first_part_with_hosts_ == job.programs.size() ? job.hosts : part.program.hosts;
}

}  // namespace mpixx::launch
