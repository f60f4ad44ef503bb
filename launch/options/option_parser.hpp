// Reads one option at a time, in MPI's tradition of spelling, and writes the text of `--help`.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace mpixx::launch {

/// An answer, such as that to `--help`, which is thrown to take the place of running a job.
struct answer {
  std::string text;
};

class option_parser {
 public:
  struct found {
    std::string name;  ///< This is the option's long name, if it has one.
    std::string value;
    bool takes_value;
    std::size_t words_used;
  };

  option_parser();
  option_parser(const option_parser&) = delete;
  option_parser& operator=(const option_parser&) = delete;
  ~option_parser();

  /// Recognises the option at the front, and throws if it is unknown or lacks its value.
  [[nodiscard]] found find(std::span<const std::string> words) const;
  /// Runs what was declared for an option.
  void apply(const found& option);

 protected:
  void add_option(const char* names, const char* value, const char* meaning,
                  const std::function<void(const std::string&)>& take);
  void add_flag(const char* names, const std::function<void()>& take, const char* meaning);
  void add_switch(const char* names, const char* meaning, bool& place);
  void add_question(const char* names, const char* meaning,
                    const std::function<std::string()>& reply);
  /// Leaves the options that are added from now on out of `help`.
  void hide_the_rest();
  [[nodiscard]] std::string help() const;

 private:
  std::unique_ptr<CLI::App> parser_;
  std::string value_;  ///< This is the value of the option that is being applied.
};

}  // namespace mpixx::launch
