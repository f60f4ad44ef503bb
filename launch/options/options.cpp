// Reads mpiexec's command line: its programs, the files of programs that it names, and the
// variables that stand for options.
#include "launch/options/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <string_view>
#include <utility>

#include "launch/options/own_options.hpp"
#include "launch/options/placement_options.hpp"
#include "launch/options/spellings.hpp"
#include "launch/options/text_file.hpp"
#include "launch/starting/program.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/port.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;
using std::string;
using word_span = std::span<const string>;

/// One value of these options serves the whole job, although Open MPI takes one for each program.
constexpr auto job_wide_options = std::to_array<std::string_view>(
    {"--map-by", "--rank-by", "--bind-to", "--cpu-set", "--ppn", "--rankfile"});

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
  job_request read(word_span words, const string& separator, bool spawned) {
    job_.spawned = spawned;
    if (const auto limit = detail::environment_value("MPIEXEC_TIMEOUT"); !limit.empty()) {
      job_.timeout = seconds_in("MPIEXEC_TIMEOUT", limit);
    }
    for_each_part(words, separator, [this](word_span part) { read_part(part); });
    // The variables that place the parent's job say nothing of a spawned one.
    if (!spawned) read_variables();
    choose_survival();
    complete_programs();
    reconcile(job_.placement, [this](const char* name) { return given_.contains(name); });
    if (!said_.ssh_options.empty()) {
      ::setenv("MPIXX_SSH",
               text("{} {}", detail::setting{"MPIXX_SSH"}.text(), said_.ssh_options).c_str(), 1);
    }
    if (!ignored_.empty() && !said_.is_quiet) {
      std::fputs(text("mpiexec: ignoring what only another MPI library has a use for: {}\n",
                      detail::join_with(ignored_, ", "))
                     .c_str(),
                 stderr);
    }
    return std::move(job_);
  }

 private:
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
    if (!said_.app_file.empty()) {
      if (!command.empty()) fail(errc::arg, "{:?} cannot follow a file of programs", command[0]);
      read_app_file(std::exchange(said_.app_file, {}));
    } else if (command.empty()) {
      fail(errc::arg, "no program to run; try mpiexec -n 2 ./program, or --help");
    } else {
      add_program(command);
    }
    said_.part = {};
  }

  /// The options that came with the file's name serve each of its programs. Those on a line without
  /// a program go on to the next.
  void read_app_file(const string& path) {
    const string origin = text("the file of programs {:?}", path);
    const own_options::part_state defaults = said_.part;
    bool lacks_program = true;
    for_each_line(read_text_file(path, origin), origin, [&](std::string_view line) {
      for_each_part(words_of_line(line), ":", [&](word_span words) {
        if (words.empty()) return;
        const word_span command = read_options(words);
        if (!said_.app_file.empty()) fail(errc::arg, "one file of programs cannot name another");
        if ((lacks_program = command.empty())) return;
        add_program(command);
        said_.part = defaults;
      });
    });
    if (lacks_program) fail(errc::arg, "{} does not end with a program to run", origin);
  }

  void add_program(word_span command) {
    said_.part.program.command.assign(command.begin(), command.end());
    search_folders(said_.part.program.command.front(), said_.part.search_path);
    job_.programs.push_back(said_.part.program);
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
    if (theirs->is_ignored && !said_.reads_variables) {
      ignored_.push_back(
          detail::join_with({words.begin(), words.begin() + theirs->words_used}, " "));
    }
    for (const auto& each : theirs->options) {
      each.front().starts_with("--") ? read_own_option(each) : read_option(each);
    }
    return theirs->words_used;
  }

  std::size_t read_own_option(word_span words) {
    option_parser::found option = said_.find(words);
    if (said_.reads_variables && option.name == "--bind-to" && option.value == "omp") {
      option.value = omp_binding();
    }
    if (!note_given(option.name, option.value)) return option.words_used;
    said_.apply(option);
    if (std::ranges::count(job_wide_options, option.name) != 0) {
      job_.placement_options.push_back(option.name + ' ' + option.value);
    }
    return option.words_used;
  }

  /// Says whether an option counts: a variable yields to the command line.
  bool note_given(const string& name, const string& value) {
    if (said_.reads_variables) return !given_.contains(name);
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
    said_.reads_variables = true;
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

  /// Gives the value that the ranks will have for a variable that bears on the whole job.
  [[nodiscard]] string variable(const string& name) const {
    std::set<string> values;
    for (const program_request& program : job_.programs) {
      const variables& own =
          program.environment.contains(name) ? program.environment : said_.all.program.environment;
      values.emplace(own.contains(name) ? own.at(name) : detail::environment_value(name.c_str()));
    }
    if (values.size() > 1) {
      fail(errc::arg, "{} differs between programs, but serves the whole job", name);
    }
    return values.empty() ? "" : *values.begin();
  }

  /// Binds each rank to as many hardware threads as OpenMP will start threads.
  [[nodiscard]] string omp_binding() const {
    const string counts = variable("OMP_NUM_THREADS");
    return counts.empty() ? "none" : "hwthread:" + counts.substr(0, counts.find(','));
  }

  /// Options outrank the variable, which the ranks then all get with one value.
  void choose_survival() {
    const string name = "MPIXX_SURVIVE";
    if (!said_.survival) {
      const string value = variable(name);
      if (value.empty()) return;
      ::setenv(name.c_str(), value.c_str(), 1);
      said_.survival = detail::setting{"MPIXX_SURVIVE"}.number() != 0;
    }
    job_.survives = *said_.survival;
    for (program_request& each : job_.programs) each.environment[name] = job_.survives ? "1" : "0";
  }

  /// Gives each program what was said for all, unless it has its own.
  void complete_programs() {
    const program_request& all = said_.all.program;
    for (program_request& program : job_.programs) {
      program.environment.insert(all.environment.begin(), all.environment.end());
      if (program.directory.empty()) program.directory = all.directory;
      if (program.passed_variables.empty()) program.passed_variables = all.passed_variables;
      search_folders(program.command.front(), said_.all.search_path);
    }
  }

  own_options said_;
  job_request& job_ = said_.job;
  /// Each option of the command line has the part that first gave it, and all its values.
  std::map<string, std::pair<std::size_t, std::set<string>>> given_;
  std::vector<string> ignored_;
};

}  // namespace

std::optional<job_request> parse_command_line(word_span words) try {
  return command_line_reader{}.read(words, ":", false);
} catch (const answer& given) {
  std::fputs(given.text.c_str(), stdout);
  return std::nullopt;
}

job_request parse_spawn_request(word_span words, const string& separator) {
  // The variable is removed, so that the ranks do not inherit it.
  const string guardian{detail::environment_value(detail::guardian_variable)};
  ::unsetenv(detail::guardian_variable);
  job_request job = command_line_reader{}.read(words, separator, true);
  job.guardian = guardian;
  return job;
}

}  // namespace mpixx::launch
