// Reads mpiexec's command line.
#include "launch/options/options.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "launch/placement/placement.hpp"
#include "launch/reports/status_query.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/version.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;

/// An answer that takes the place of running a job.
struct answer {
  std::string text;
};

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
Long options also work with one dash, as in -np 4.
The exit status is that of the first rank to fail.

EXAMPLES:
  mpicc solver.c -o solver && mpiexec -n 4 ./solver
  mpiexec -n 1 ./manager : -n 8 --env OMP_NUM_THREADS 2 ./worker
  mpiexec --hosts a,b --ppn 16 ./solver
)";

/// Applies `NAME=VALUE`. A bare `NAME` does nothing, since ranks inherit every variable.
void assign(variables& environment, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == 0) fail(errc::arg, "{:?} has no variable's name before its =", assignment);
  if (equals == std::string::npos) return;
  environment[assignment.substr(0, equals)] = assignment.substr(equals + 1);
}

int rank_count(const std::string& digits) {
  const int count = detail::parse_integer(digits).value_or(0);
  if (count < 1 || count > most_ranks) {
    fail(errc::arg, "the number of ranks is {:?}, but must be from 1 to {}", digits, most_ranks);
  }
  return count;
}

std::chrono::seconds seconds_in(const char* source, std::string_view digits) {
  const int seconds = detail::parse_integer(digits).value_or(-1);
  if (seconds < 0)
    fail(errc::arg, "{} is {:?}, but must be whole seconds, or 0 for no limit", source, digits);
  return std::chrono::seconds{seconds};
}

binding binding_named(const std::string& name) {
  if (name == "share") return binding::share;
  if (name == "core") return binding::core;
  if (name == "none") return binding::none;
  fail(errc::arg, "--bind-to is {:?}, but must be share, core or none", name);
}

/// The options of one part of the command line, and where their values go.
class part_parser {
 public:
  part_parser(job_request& job, variables& everywhere, program_request& program) {
    parser_.prefix_command();
    parser_.usage("Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]");
    parser_.set_help_flag();

    option("-n,--np", "COUNT", "how many ranks run this program (default: 1, or the hosts' slots)",
           [&](const std::string& count) { program.ranks = rank_count(count); });
    option("--env", "NAME VALUE", "set a variable for this program",
           [&](const std::string& assignment) { assign(program.environment, assignment); });
    option("-x,--genv", "NAME=VALUE", "set a variable for every program; also -genv NAME VALUE",
           [&](const std::string& assignment) { assign(everywhere, assignment); });
    option("--wdir,--wd", "FOLDER", "where this program runs",
           [&](const std::string& folder) { program.directory = folder; });
    option("--bind-to", "share|core|none", "the cores of each rank, if ranks fit (default: share)",
           [&](const std::string& name) { job.policy = binding_named(name); });
    option("--host,-H", "HOST[:SLOTS],...", "where this program runs",
           [&](const std::string& list) { add_hosts(program.hosts, list); });
    option("--hosts", "HOST[:SLOTS],...", "where the job runs",
           [&](const std::string& list) { add_hosts(job.hosts, list); });
    option("-f,--hostfile,--machinefile", "FILE",
           "a file that lists the job's hosts, one on each line",
           [&](const std::string& path) { add_host_file(job.hosts, path); });
    option("-N,--ppn,--npernode,--perhost", "COUNT", "how many ranks each host takes in its turn",
           [&](const std::string& count) { job.ranks_per_host = rank_count(count); });
    option("--iface", "NAME", "the network between hosts; it sets MPIXX_INTERFACE",
           [](const std::string& name) { ::setenv("MPIXX_INTERFACE", name.c_str(), 1); });
    option("--usize", "COUNT", "the value of MPI_UNIVERSE_SIZE", [&](const std::string& count) {
      everywhere["MPIXX_UNIVERSE_SIZE"] = std::to_string(rank_count(count));
    });
    option("--memory-alloc-kinds", "KINDS",
           "accepted and ignored: every supported kind is always on",
           [](const std::string& /*kinds*/) {});
    parser_
        .add_option("--grace", job.grace, "time from a forwarded signal to SIGKILL (default: 5)")
        ->check(CLI::Range(0, 1000000).description(""))
        ->type_name("SECONDS");
    add_debugging_options(job, everywhere);
    parser_.add_flag("-l,--label,--prepend-rank,--tag-output", job.label_output,
                     "start each line of output with its rank");
    parser_.add_flag("--drop-in", job.drop_in,
                     "run programs built for MPICH or Intel MPI on mpixx");
    parser_.add_flag("--oversubscribe,--allow-run-as-root,--genvall")
        ->description("accepted and ignored: this is always so");
    question("--settings", "list the library's settings", settings_listing);
    question("-V,--version", "show the version",
             [] { return text("mpiexec (mpixx) {}\n", library_version); });
    question("-h,--help", "show this text", [this] { return parser_.help() + help_footer; });
  }

  /// Gives the words that follow the options, exactly as they came.
  std::span<const std::string> parse(std::span<const std::string> words) {
    std::vector<std::string> spelt;
    std::vector<std::size_t> origins;
    for (std::size_t i = 0; i < words.size(); ++i) {
      origins.push_back(i);
      spelt.push_back(with_two_dashes(words[i]));
      // Only these two options take either one value or two.
      if ((spelt.back() == "--env" || spelt.back() == "--genv") && i + 2 < words.size() &&
          words[i + 1].find('=') == std::string::npos) {
        origins.push_back(i + 1);
        spelt.push_back(words[i + 1] + '=' + words[i + 2]);
        i += 2;
      }
    }
    std::ranges::reverse(spelt);
    parser_.parse(std::move(spelt));
    const std::size_t left = parser_.remaining().size();
    return words.subspan(left == 0 ? words.size() : origins[origins.size() - left]);
  }

 private:
  void add_debugging_options(job_request& job, variables& everywhere) {
    parser_.add_flag_callback(
        "--check", [&] { everywhere["MPIXX_CHECK"] = "1"; },
        "check types, collectives, buffers, windows and leaks");
    parser_.add_flag_callback(
        "--check-continue",
        [&] { everywhere["MPIXX_CHECK"] = everywhere["MPIXX_CHECK_CONTINUE"] = "1"; },
        "check, and go on after a finding");
    option("--check-skip", "NAMES", "check, but leave these checks out",
           [&](const std::string& names) {
             everywhere["MPIXX_CHECK"] = "1";
             everywhere["MPIXX_CHECK_SKIP"] = names;
           });
    parser_.add_flag_callback(
        "--profile", [&] { everywhere.emplace("MPIXX_PROFILE", "summary"); },
        "print time, calls and bytes for each MPI function");
    option("--timeline", "FILE", "also write every call to a file that Perfetto opens",
           [&](const std::string& file) {
             job.timeline = file;
             everywhere["MPIXX_PROFILE"] = "timeline";
           });
    option("--timeout", "SECONDS",
           "then show what the ranks do, and end the job; also MPIEXEC_TIMEOUT",
           [&](const std::string& seconds) { job.timeout = seconds_in("--timeout", seconds); });
    option("--status", "PID", "show what the ranks of a running mpiexec do",
           [](const std::string& id) {
             const auto process = detail::parse_integer(id);
             if (!process)
               fail(errc::arg, "--status is {:?}, but must be the process id of an mpiexec", id);
             throw answer{status_of(*process)};
           });
  }

  void option(const char* names, const char* value, const char* meaning,
              const std::function<void(const std::string&)>& take) {
    parser_.add_option_function(names, take, meaning)->type_name(value)->trigger_on_parse();
  }

  void question(const char* names, const char* meaning, std::function<std::string()> reply) {
    parser_
        .add_flag_callback(
            names, [reply = std::move(reply)] { throw answer{reply()}; }, meaning)
        ->trigger_on_parse();
  }

  /// MPI's tradition spells long options with one dash, and sometimes short ones with two.
  static std::string with_two_dashes(const std::string& word) {
    if (word == "--n") return "-n";
    const bool is_long = word.size() > 2 && word[0] == '-' && word[1] >= 'a' && word[1] <= 'z' &&
                         word[2] >= 'a' && word[2] <= 'z';
    return is_long ? '-' + word : word;
  }

  CLI::App parser_{"Runs an MPI job on this machine, or on several.", "mpiexec"};
};

void parse_part(std::span<const std::string> words, job_request& job, variables& everywhere) {
  program_request program;
  auto command = part_parser{job, everywhere, program}.parse(words);
  if (!command.empty() && command.front() == "--") {
    command = command.subspan(1);
  } else if (!command.empty() && command.front().starts_with('-')) {
    fail(errc::arg, "unknown option {}; mpiexec --help lists the options", command.front());
  }
  if (command.empty()) fail(errc::arg, "no program to run; try mpiexec -n 2 ./program, or --help");
  program.command.assign(command.begin(), command.end());
  job.programs.push_back(std::move(program));
}

}  // namespace

std::optional<job_request> parse_command_line(std::span<const std::string> words,
                                              const std::string& separator) try {
  job_request job;
  variables everywhere;
  if (const auto limit = detail::environment_value("MPIEXEC_TIMEOUT"); !limit.empty()) {
    job.timeout = seconds_in("MPIEXEC_TIMEOUT", limit);
  }
  for (auto first = words.begin();;) {
    const auto colon = std::find(first, words.end(), separator);
    parse_part({first, colon}, job, everywhere);
    if (colon == words.end()) break;
    first = colon + 1;
  }
  place_job(job);
  // Inserting leaves a program's own value in place.
  for (auto& program : job.programs)
    program.environment.insert(everywhere.begin(), everywhere.end());
  return job;
} catch (const answer& given) {
  std::fputs(given.text.c_str(), stdout);
  return std::nullopt;
}

}  // namespace mpixx::launch
