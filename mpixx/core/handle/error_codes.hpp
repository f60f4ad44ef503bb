// The integers that stand for errors: classes, codes of recent failures, and a program's own.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "mpixx/error.hpp"

namespace mpixx::detail {

/// Any thread may call any member. A number that is no error code causes `errc::arg`.
class error_codes {
 public:
  static constexpr int standard_classes = static_cast<int>(errc::abi) + 1;
  /// The three classes of process failures come after the standard's.
  static constexpr int predefined_classes = standard_classes + 3;

  /// `classes` has the ABI's number for each `errc`, in their order. A program's own numbers begin
  /// after `last_predefined`, the ABI's MPI_ERR_LASTCODE.
  error_codes(std::span<const int> classes, int last_predefined) noexcept
      : classes_{classes}, last_predefined_{last_predefined}, last_class_{last_predefined} {}

  /// Returns a code whose text is `message`, until enough later failures have displaced it. In an
  /// ABI that has no numbers for such codes it returns the class, whose text then quotes `message`.
  /// So it does for a process failure in any ABI, since programs compare that code with the class.
  int record(errc error_class, std::string message);

  [[nodiscard]] int class_of(int code) const;
  [[nodiscard]] std::string text_of(int code) const;
  /// The largest class in use, at a fixed address, as MPI_LASTUSEDCODE needs.
  [[nodiscard]] const int& last_class() const noexcept { return last_class_; }

  int add_class();
  int add_code(int error_class);
  void add_text(int code, std::string_view text);
  void remove_class(int error_class);
  void remove_code(int code);
  void remove_text(int code);

 private:
  // A recorded code is `first_recorded + class_count * slot + errc`. That lies above the classes
  // of the tool interface, and below the standard ABI's MPI_ERR_LASTCODE.
  static constexpr int class_count = 64;
  static constexpr int first_recorded = 2048;
  static constexpr int remembered = 223;

  struct entry {
    int error_class = 0;
    std::string text;
    int codes = 0;  ///< The number of codes, if this is a class that the program added.
  };

  [[nodiscard]] bool has_room_for_codes() const noexcept {
    return last_predefined_ >= first_recorded + class_count * remembered;
  }
  [[nodiscard]] bool is_predefined_class(int number) const;
  [[nodiscard]] entry describe(int code) const;
  int take_number();
  void remove(int number);
  entry& added(int code);

  mutable std::mutex guard_;
  std::span<const int> classes_;
  int last_predefined_;
  int last_class_;
  int next_slot_ = 0;
  std::array<entry, remembered> recent_;
  std::array<std::string, predefined_classes> latest_;  ///< Of the classes that serve as codes.
  std::map<int, entry> added_;
  std::set<int> added_classes_;
  std::set<int> removed_;  ///< Removed numbers are reused, so that the numbers never overflow.
};

}  // namespace mpixx::detail
