// Reads mpiexec's command line.
#include "launch/options/options.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <string_view>
#include <utility>

#include "launch/options/placement_options.hpp"
#include "launch/options/spellings.hpp"
#include "launch/options/text_file.hpp"
#include "launch/reports/status_query.hpp"
#include "launch/starting/program.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/version.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;
using std::string;
using word_span = std::span<const string>;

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
A LEVEL is package, numa, l3cache, l2cache, l1cache, core or hwthread.
Long options also work with one dash, as in -np 4. The options of Open MPI's,
MPICH's and Intel MPI's launchers work too; man mpiexec says where they are listed.
The exit status is that of the first rank to fail.

EXAMPLES:
  mpicc solver.c -o solver && mpiexec -n 4 ./solver
  mpiexec -n 1 ./manager : -n 8 --env OMP_NUM_THREADS 2 ./worker
  mpiexec --hosts a,b --map-by ppr:2:package:PE=8 ./solver
)";

/// One value of these options serves the whole job, although Open MPI takes one for each program.
constexpr auto job_wide_options = std::to_array<std::string_view>(
    {"--map-by", "--rank-by", "--bind-to", "--cpu-set", "--ppn", "--rankfile"});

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

std::chrono::seconds seconds_in(const char* source, std::string_view digits) {
  const int seconds = detail::parse_integer(digits).value_or(-1);
  if (seconds < 0)
    fail(errc::arg, "{} is {:?}, but must be whole seconds, or 0 for no limit", source, digits);
  return std::chrono::seconds{seconds};
}

int input_rank_in(const string& value) {
  const int rank = detail::parse_integer(value).value_or(-1);
  if (rank < 0 && value != "none") {
    fail(errc::arg, "--stdin is {:?}, but must be one rank, or none", value);
  }
  return rank;
}

string checked_pattern(const string& pattern) {
  expand(pattern, {});
  return pattern;
}

/// Splits a line of an app file at spaces. Quotes keep a word together, and a word that begins with
/// # ends the line. Nothing is expanded.
std::vector<string> words_of_line(std::string_view line) {
  std::vector<string> words;
  bool in_word = false;
  char quote = 0;
  for (const char each : line) {
    if (quote == 0 && (each == ' ' || each == '\t')) {
      in_word = false;
      continue;
    }
    if (!in_word && each == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote != 0 ? each == quote : each == '"' || each == '\'') {
      quote = quote != 0 ? '\0' : each;
    } else {
      words.back() += each;
    }
  }
  if (quote != 0) fail(errc::arg, "a quote is not closed");
  return words;
}

/// Puts the first file that the folders have for a bare name in its place.
void search_folders(string& name, const string& folders) {
  if (name.find('/') != string::npos) return;
  for (const std::filesystem::path folder : detail::words_of(folders, ":")) {
    if (::access((folder / name).c_str(), X_OK) != 0) continue;
    name = std::filesystem::absolute(folder / name);
    return;
  }
}

class command_line_reader {
 public:
  command_line_reader() {
    parser_.usage("Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]");
    parser_.set_help_flag();
    add_program_options();
    add_placement_options();
    add_stream_options();
    add_debugging_options();
    add_general_options();
    add_hidden_options();
  }

  job_request read(word_span words, const string& separator, bool spawned) {
    job_.spawned = spawned;
    if (const auto limit = detail::environment_value("MPIEXEC_TIMEOUT"); !limit.empty()) {
      job_.timeout = seconds_in("MPIEXEC_TIMEOUT", limit);
    }
    for_each_part(words, separator, [this](word_span part) { read_part(part); });
    // The variables that place the parent's job say nothing of a spawned one.
    if (!spawned) read_variables();
    complete_programs();
    check_rank_file();
    check_ranks_per_host();
    if (!ssh_options_.empty()) {
      set_own("MPIXX_SSH", text("{} {}", detail::setting{"MPIXX_SSH"}.text(), ssh_options_));
    }
    if (!ignored_.empty() && !is_quiet_) {
      std::fputs(text("mpiexec: ignoring what only another MPI library has a use for: {}\n",
                      detail::join_with(ignored_, ", "))
                     .c_str(),
                 stderr);
    }
    return std::move(job_);
  }

 private:
  /// What one part of the command line has said so far.
  struct part_state {
    program_request program;
    string search_path;
  };

  void add_program_options() {
    option("-n,--np", "COUNT", "how many ranks run this program (default: 1, or the hosts' slots)",
           [this](const string& count) { part_.program.ranks = rank_count(count); });
    option("--env", "NAME VALUE", "set a variable for this program",
           [this](const string& assignment) { assign(part_.program.environment, assignment); });
    option("-x,--genv", "NAME=VALUE", "set a variable for every program; also -genv NAME VALUE",
           [this](const string& assignment) { assign(all_.program.environment, assignment); });
    option("--wdir,--wd", "FOLDER", "where this program runs", store(part_.program.directory));
    option("--app", "FILE", "a file with a program and its options on each line", store(app_file_));
  }

  void add_placement_options() {
    placement_policy& policy = job_.placement;
    option("--host,-H", "HOST[:SLOTS],...", "where this program runs",
           [this](const string& list) { add_hosts(part_.program.hosts, list); });
    option("--hosts", "HOST[:SLOTS],...", "where the job runs",
           [this](const string& list) { add_hosts(listed_hosts(), list); });
    option("--hostfile,--machinefile", "FILE", "the same from a file, with a host on each line",
           [this](const string& path) { add_host_file(listed_hosts(), path); });
    option("-N,--ppn", "COUNT", "how many ranks each host takes in its turn",
           [&](const string& count) { policy.mapping.ranks_per_host = rank_count(count); });
    option("--map-by", "HOW", "slot, node, LEVEL or ppr:COUNT:LEVEL; add :PE=CORES for each rank",
           [&](const string& value) { read_mapping(policy, value); });
    option("--rank-by", "HOW", "the order of ranks: slot, node, fill, span or LEVEL",
           [&](const string& value) { policy.ranking = read_ranking(value); });
    option("--bind-to", "HOW", "share (default), none, LEVEL[:COUNT] or user:LIST",
           [&](const string& value) {
             policy.binding =
                 read_binding(reads_variables_ && value == "omp" ? omp_binding() : value);
           });
    option("--cpu-set", "LIST", "use only these cores of each host",
           [&](const string& list) { policy.mapping.cpu_set = numbers_in(list); });
    option("--rankfile", "FILE", "a file with each rank's host and cores", [&](const string& path) {
      const string origin = text("the rank file {:?}", path);
      policy.mapping.rank_file = read_rank_lines(read_text_file(path, origin), origin);
    });
    flag("--report-bindings", "show each rank's host and processors", job_.reports_bindings);
    flag("--dry-run", "show them, and start no rank", job_.is_dry_run);
    option("--iface", "NAME", "the network between hosts; it sets MPIXX_INTERFACE",
           [](const string& name) { set_own("MPIXX_INTERFACE", name); });
  }

  void add_stream_options() {
    output_style& style = job_.output;
    parser_.add_flag_callback(
        "-l,--label", [&] { style.label = "[%r] "; }, "start each line of output with its rank");
    flag("--timestamp", "start each line of output with the time", style.has_timestamps);
    option("--stdout", "FILE", "write output there; %r is the rank and %h its host",
           [&](const string& pattern) { style.output_files = checked_pattern(pattern); });
    option("--stderr", "FILE", "the same for standard error",
           [&](const string& pattern) { style.error_files = checked_pattern(pattern); });
    option("--stdin", "RANK|none", "the rank that reads standard input (default: 0)",
           [this](const string& rank) { job_.input_rank = input_rank_in(rank); });
  }

  void add_debugging_options() {
    variables& everywhere = all_.program.environment;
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
             string& skipped = everywhere["MPIXX_CHECK_SKIP"];
             skipped += skipped.empty() ? names : ',' + names;
           });
    parser_.add_flag_callback(
        "--profile", [&] { everywhere.emplace("MPIXX_PROFILE", "summary"); },
        "print time, calls and bytes for each MPI function");
    option("--timeline", "FILE", "also write every call to a file that Perfetto opens",
           [&](const std::string& file) {
             job_.timeline = file;
             everywhere["MPIXX_PROFILE"] = "timeline";
           });
    option("--timeout", "SECONDS",
           "then show what the ranks do, and end the job; also MPIEXEC_TIMEOUT",
           [&](const std::string& seconds) { job_.timeout = seconds_in("--timeout", seconds); });
    option("--status", "PID", "show what the ranks of a running mpiexec do",
           [](const std::string& id) {
             const auto process = detail::parse_integer(id);
             if (!process)
               fail(errc::arg, "--status is {:?}, but must be the process id of an mpiexec", id);
             throw answer{status_of(*process)};
           });
  }

  void add_general_options() {
    option("--usize", "COUNT", "the value of MPI_UNIVERSE_SIZE", [this](const string& count) {
      all_.program.environment["MPIXX_UNIVERSE_SIZE"] = std::to_string(rank_count(count));
    });
    parser_
        .add_option("--grace", job_.grace, "time from a forwarded signal to SIGKILL (default: 5)")
        ->check(CLI::Range(0, 1000000).description(""))
        ->type_name("SECONDS");
    flag("--drop-in", "run programs built for another MPI on mpixx", job_.drop_in);
    question("--settings", "list the library's settings", settings_listing);
    question("-V,--version", "show the version",
             [] { return text("mpiexec (mpixx) {}\n", library_version); });
    question("-h,--help", "show this text", [this] { return parser_.help() + help_footer; });
  }

  /// Adds what other launchers' options are translated to, and `--help` leaves out.
  void add_hidden_options() {
    parser_.option_defaults()->group("");
    mapping_policy& mapping = job_.placement.mapping;
    option("--path", "", "", store(part_.search_path));
    option("--gpath", "", "", store(all_.search_path));
    option("--gwdir", "", "", store(all_.program.directory));
    option("--pass", "", "", store(part_.program.passed_variables));
    option("--gpass", "", "", store(all_.program.passed_variables));
    option("--default-hostfile", "", "", store(job_.default_host_file));
    // MPICH gives a bare name one slot, whatever the mapping.
    option("-f", "", "", [this](const string& path) {
      host_list& hosts = listed_hosts();
      add_host_file(hosts, path);
      for (host_entry& each : hosts) each.states_slots = true;
    });
    flag("--no-local", "", mapping.avoids_this_machine);
    flag("--all-local", "", mapping.stays_on_this_machine);
    parser_.add_flag_callback("--oversubscribe", [&] { mapping.oversubscribes = true; });
    // Intel MPI's order of domains is a mapping within each host, with none of Open MPI's defaults.
    option("--spread-over", "", "", [&](const string& value) {
      placement_policy said;
      read_mapping(said, value);
      if (mapping.is_explicit) return;
      mapping.kind = said.mapping.kind;
      mapping.bunches = said.mapping.bunches;
    });
    option("--label-with", "", "",
           [this](const string& pattern) { job_.output.label = checked_pattern(pattern); });
    flag("--tee", "", job_.output.tees);
    flag("--merge-stderr", "", job_.output.merges_errors);
    flag("--report-statuses", "", job_.reports_statuses);
    flag("-q,--quiet", "", is_quiet_);
    option("--launch-by", "", "", [](const string& name) { set_own("MPIXX_LAUNCHER", name); });
    // Open MPI takes a list of commands to try, as in "ssh : rsh".
    option("--ssh", "", "", [this](const string& line) {
      if (reads_variables_ && std::getenv("MPIXX_SSH") != nullptr) return;
      set_own("MPIXX_SSH", line.substr(0, line.find(" : ")));
    });
    option("--ssh-options", "", "", store(ssh_options_));
  }

  /// A list that a later part gives, once the job has one, is for that part's program alone.
  host_list& listed_hosts() {
    if (!first_part_with_hosts_) first_part_with_hosts_ = job_.programs.size();
    return first_part_with_hosts_ == job_.programs.size() ? job_.hosts : part_.program.hosts;
  }

  static void for_each_part(word_span words, const string& separator,
                            const std::function<void(word_span)>& use) {
    for (auto first = words.begin();;) {
      const auto colon = std::find(first, words.end(), separator);
      use({first, colon});
      if (colon == words.end()) return;
      first = colon + 1;
    }
  }

  void read_part(word_span words) {
    const word_span command = read_options(words);
    if (!app_file_.empty()) {
      if (!command.empty()) fail(errc::arg, "{:?} cannot follow a file of programs", command[0]);
      read_app_file(std::exchange(app_file_, {}));
    } else if (command.empty()) {
      fail(errc::arg, "no program to run; try mpiexec -n 2 ./program, or --help");
    } else {
      add_program(command);
    }
    part_ = {};
  }

  /// The options that came with the file's name serve each of its programs. Those on a line without
  /// a program go on to the next.
  void read_app_file(const string& path) {
    const string origin = text("the file of programs {:?}", path);
    const part_state defaults = part_;
    bool lacks_program = true;
    for_each_line(read_text_file(path, origin), origin, [&](std::string_view line) {
      for_each_part(words_of_line(line), ":", [&](word_span words) {
        if (words.empty()) return;
        const word_span command = read_options(words);
        if (!app_file_.empty()) fail(errc::arg, "one file of programs cannot name another");
        if ((lacks_program = command.empty())) return;
        add_program(command);
        part_ = defaults;
      });
    });
    if (lacks_program) fail(errc::arg, "{} does not end with a program to run", origin);
  }

  void add_program(word_span command) {
    part_.program.command.assign(command.begin(), command.end());
    search_folders(part_.program.command.front(), part_.search_path);
    job_.programs.push_back(part_.program);
  }

  /// Gives the words that follow the options, exactly as they came.
  word_span read_options(word_span words) {
    while (!words.empty() && words.front().starts_with('-')) {
      if (words.front() == "--") return words.subspan(1);
      words = words.subspan(read_option(words));
    }
    return words;
  }

  /// Reads the option at the front, in any launcher's spelling, and counts the words that it takes.
  std::size_t read_option(word_span words) {
    const std::optional<translation> theirs = translate(words);
    if (!theirs) return words.front().starts_with('$') ? 0 : read_own_option(words);
    if (theirs->is_ignored && !reads_variables_) {
      ignored_.push_back(
          detail::join_with({words.begin(), words.begin() + theirs->words_used}, " "));
    }
    for (const auto& each : theirs->options) {
      each.front().starts_with("--") ? read_own_option(each) : read_option(each);
    }
    return theirs->words_used;
  }

  std::size_t read_own_option(word_span words) try {
    const string first = with_two_dashes(words.front());
    const std::size_t equals = first.find('=');
    // A value may be joined to a short name, as in -n4.
    const string name = first.substr(0, first.starts_with("--") ? equals : 2);
    const CLI::Option* const known = parser_.get_option_no_throw(name);
    if (known == nullptr || (known->get_expected_min() == 0 && name != first)) {
      fail(errc::arg, "unknown option {}; mpiexec --help lists the options", words.front());
    }
    const bool takes_next = known->get_expected_min() > 0 && name == first;
    if (takes_next && words.size() < 2) fail(errc::arg, "{} lacks a value", words.front());
    value_ = takes_next ? words[1] : first.substr(name.size() + (name.size() == equals ? 1 : 0));
    if (note_given(known->get_lnames().empty() ? name : "--" + known->get_lnames()[0], value_)) {
      parser_.parse(known->get_expected_min() > 0 ? std::vector{value_, name} : std::vector{name});
    }
    return takes_next ? 2 : 1;
  } catch (const CLI::ParseError& problem) {
    fail(errc::arg, "{}", problem.what());
  }

  /// Says whether an option counts: a variable yields to the command line.
  bool note_given(const string& name, const string& value) {
    if (reads_variables_) return !given_.contains(name);
    auto& [part, values] =
        given_.try_emplace(name, job_.programs.size(), std::set<string>{}).first->second;
    if (values.insert(value).second && part != job_.programs.size() &&
        std::ranges::count(job_wide_options, name) != 0) {
      fail(errc::arg,
           "{} differs between programs, but serves the whole job; --rankfile can place "
           "each rank",
           name);
    }
    return true;
  }

  /// Reads the variables by which job scripts tell other launchers where to put ranks.
  void read_variables() {
    reads_variables_ = true;
    const bool is_bound = given_.contains("--bind-to") || job_.placement.mapping.cpus_per_rank != 0;
    const auto read_one = [this](const string& name, const std::vector<string>& words) {
      try {
        if (!words.back().empty()) read_option(words);
      } catch (const error& problem) {
        fail(errc::arg, "in the variable {}, {}", name, problem.what());
      }
    };
    constexpr std::size_t prefix = std::string_view{"OMPI_MCA_"}.size();
    for (const auto& [name, value] : own_environment()) {
      if (!name.starts_with("OMPI_MCA_") && !name.starts_with("PRTE_MCA_")) continue;
      read_one(name, {"-mca", name.substr(prefix), value});
    }
    for (const string& name : translated_variables()) {
      // Intel MPI's variables for pinning say one thing together, so they yield together.
      if (name.starts_with("I_MPI_PIN") && is_bound) continue;
      read_one(name, {'$' + name, variable(name)});
    }
  }

  /// Gives the value that the ranks will have for a variable that bears on their placement.
  [[nodiscard]] string variable(const string& name) const {
    std::set<string> values;
    for (const program_request& program : job_.programs) {
      const variables& own =
          program.environment.contains(name) ? program.environment : all_.program.environment;
      values.emplace(own.contains(name) ? own.at(name) : detail::environment_value(name.c_str()));
    }
    if (values.size() > 1) {
      fail(errc::arg, "{} differs between programs, but places the whole job", name);
    }
    return values.empty() ? "" : *values.begin();
  }

  /// Binds each rank to as many hardware threads as OpenMP will start threads.
  [[nodiscard]] string omp_binding() const {
    const string counts = variable("OMP_NUM_THREADS");
    return counts.empty() ? "none" : "hwthread:" + counts.substr(0, counts.find(','));
  }

  /// Gives each program what was said for all, unless it has its own.
  void complete_programs() {
    const program_request& all = all_.program;
    for (program_request& program : job_.programs) {
      program.environment.insert(all.environment.begin(), all.environment.end());
      if (program.directory.empty()) program.directory = all.directory;
      if (program.passed_variables.empty()) program.passed_variables = all.passed_variables;
      search_folders(program.command.front(), all_.search_path);
    }
  }

  /// A rank file leaves nothing for other options to place. Those from variables yield to it.
  void check_rank_file() {
    mapping_policy& mapping = job_.placement.mapping;
    if (mapping.rank_file.empty()) return;
    const bool maps = mapping.hosts != mapping_policy::dealing::by_slot ||
                      mapping.ranks_per_object + mapping.cpus_per_rank != 0 ||
                      mapping.kind != level::host;
    if ((maps && given_.contains("--map-by")) ||
        std::ranges::any_of(std::array{"--rank-by", "--cpu-set", "--ppn", "--no-local"},
                            [this](const char* name) { return given_.contains(name); })) {
      fail(errc::arg, "a rank file places every rank, so no other option can map or rank them");
    }
    placement_policy alone;
    if (given_.contains("--bind-to")) {
      const binding_policy& binding = alone.binding = job_.placement.binding;
      const bool to_cpus = binding.how == binding_policy::method::objects &&
                           binding.kind >= level::core && binding.count == 1;
      if (!to_cpus && binding.how != binding_policy::method::none) {
        fail(errc::arg, "with a rank file, ranks can be bound only to core, hwthread or none");
      }
    }
    alone.mapping.counts_hwthreads = job_.placement.cpu_level() == level::hwthread;
    alone.mapping.stays_on_this_machine = mapping.stays_on_this_machine;
    alone.mapping.rank_file = std::move(mapping.rank_file);
    job_.placement = std::move(alone);
  }

  /// `ppr` and `seq` fix each host's ranks, as `--ppn` does. Those from variables yield to it.
  void check_ranks_per_host() {
    mapping_policy& mapping = job_.placement.mapping;
    const bool is_sequential = mapping.hosts == mapping_policy::dealing::by_entry;
    if (!given_.contains("--ppn") || (mapping.ranks_per_object == 0 && !is_sequential)) return;
    if (given_.contains("--map-by")) {
      fail(errc::arg, "--ppn and --map-by both say how many ranks a host takes; give only one");
    }
    mapping.ranks_per_object = 0;
    if (is_sequential) mapping.hosts = mapping_policy::dealing::by_slot;
  }

  static void set_own(const char* name, const string& value) { ::setenv(name, value.c_str(), 1); }

  static std::function<void(const string&)> store(string& place) {
    return [&place](const string& value) { place = value; };
  }

  void option(const char* names, const char* value, const char* meaning,
              const std::function<void(const string&)>& take) {
    // CLI11 would unescape a value in double square brackets.
    const auto take_unchanged = [this, take](const string& /*parsed*/) { take(value_); };
    parser_.add_option_function<string>(names, take_unchanged, meaning)->type_name(value);
  }

  void flag(const char* names, const char* meaning, bool& place) {
    parser_.add_flag_callback(names, [&place] { place = true; }, meaning);
  }

  void question(const char* names, const char* meaning, std::function<string()> reply) {
    parser_.add_flag_callback(
        names, [reply = std::move(reply)] { throw answer{reply()}; }, meaning);
  }

  /// MPI's tradition spells long options with one dash.
  static string with_two_dashes(const string& word) {
    const bool is_long = word.size() > 2 && word[0] == '-' && word[1] >= 'a' && word[1] <= 'z' &&
                         word[2] >= 'a' && word[2] <= 'z';
    return is_long ? '-' + word : word;
  }

  job_request job_;
  part_state part_;
  part_state all_;  ///< This holds what was said for every program.
  string value_;    ///< This is the value of the option that is being read.
  string app_file_;
  string ssh_options_;
  std::optional<std::size_t> first_part_with_hosts_;
  /// Each option of the command line has the part that first gave it, and all its values.
  std::map<string, std::pair<std::size_t, std::set<string>>> given_;
  std::vector<string> ignored_;
  bool is_quiet_ = false;
  bool reads_variables_ = false;
  CLI::App parser_{"Runs an MPI job on this machine, or on several.", "mpiexec"};
};

}  // namespace

std::optional<job_request> parse_command_line(word_span words) try {
  return command_line_reader{}.read(words, ":", false);
} catch (const answer& given) {
  std::fputs(given.text.c_str(), stdout);
  return std::nullopt;
}

job_request parse_spawn_request(word_span words, const string& separator) {
  return command_line_reader{}.read(words, separator, true);
}

}  // namespace mpixx::launch
