// Hands single options to CLI11.
#include "launch/options/option_parser.hpp"

#include <CLI/CLI.hpp>
#include <vector>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using std::string;

/// MPI's tradition spells long options with one dash.
string with_two_dashes(const string& word) {
  const bool is_long = word.size() > 2 && word[0] == '-' && word[1] >= 'a' && word[1] <= 'z' &&
                       word[2] >= 'a' && word[2] <= 'z';
  return is_long ? '-' + word : word;
}

}  // namespace

option_parser::option_parser()
    : parser_{std::make_unique<CLI::App>("Runs an MPI job on this machine, or on several.",
                                         "mpiexec")} {
  parser_->usage("Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM ...]");
  parser_->set_help_flag();
}

option_parser::~option_parser() = default;

option_parser::found option_parser::find(std::span<const string> words) const {
  const string first = with_two_dashes(words.front());
  const std::size_t equals = first.find('=');
  // A value may be joined to a short name, as in -n4.
  const string name = first.substr(0, first.starts_with("--") ? equals : 2);
  const CLI::Option* const known = parser_->get_option_no_throw(name);
  if (known == nullptr || (known->get_expected_min() == 0 && name != first)) {
    fail(errc::arg, "unknown option {}; mpiexec --help lists the options", words.front());
  }
  const bool takes_value = known->get_expected_min() > 0;
  const bool takes_next = takes_value && name == first;
  if (takes_next && words.size() < 2) fail(errc::arg, "{} lacks a value", words.front());
  return {
      .name = known->get_lnames().empty() ? name : "--" + known->get_lnames()[0],
      .value = takes_next ? words[1] : first.substr(name.size() + (name.size() == equals ? 1 : 0)),
      .takes_value = takes_value,
      .words_used = takes_next ? 2U : 1U};
}

void option_parser::apply(const found& option) try {
  value_ = option.value;
  parser_->parse(option.takes_value ? std::vector{value_, option.name} : std::vector{option.name});
} catch (const CLI::ParseError& problem) {
  fail(errc::arg, "{}", problem.what());
}

void option_parser::add_option(const char* names, const char* value, const char* meaning,
                               const std::function<void(const string&)>& take) {
  // CLI11 would unescape a value in double square brackets.
  const auto take_unchanged = [this, take](const string& /*parsed*/) { take(value_); };
  parser_->add_option_function<string>(names, take_unchanged, meaning)->type_name(value);
}

void option_parser::add_flag(const char* names, const std::function<void()>& take,
                             const char* meaning) {
  parser_->add_flag_callback(names, take, meaning);
}

void option_parser::add_switch(const char* names, const char* meaning, bool& place) {
  add_flag(names, [&place] { place = true; }, meaning);
}

void option_parser::add_question(const char* names, const char* meaning,
                                 const std::function<string()>& reply) {
  add_flag(names, [reply] { throw answer{reply()}; }, meaning);
}

void option_parser::hide_the_rest() { parser_->option_defaults()->group(""); }

string option_parser::help() const { return parser_->help(); }

}  // namespace mpixx::launch
