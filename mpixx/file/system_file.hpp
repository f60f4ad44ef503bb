// A file as the operating system has it. Every error has its MPI class, and names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "mpixx/base/descriptor.hpp"

namespace mpixx::detail {

enum class direction : bool { read, write };

class system_file {
 public:
  /// Not yet open. `name` may begin with a file system's prefix, such as "ufs:".
  explicit system_file(std::string_view name);

  /// The arguments are those of open(2).
  void open(int flags, unsigned permissions);
  void close();
  /// Works even if the process has changed its directory since the name was given.
  void remove() const;

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] std::int64_t size() const;
  void resize(std::int64_t size) const;
  void preallocate(std::int64_t size) const;
  /// Returns when this process's writes are on the disk.
  void synchronise() const;

  /// Gives the bytes read, which are fewer only at the end of the file.
  [[nodiscard]] std::size_t read(std::int64_t offset, std::span<std::byte> to) const;
  void write(std::int64_t offset, std::span<const std::byte> from) const;

  /// Keeps the conflicting accesses of other processes out of the bytes [first, end).
  class range_lock {
   public:
    range_lock(const system_file& file, direction way, std::int64_t first, std::int64_t end);
    range_lock(const range_lock&) = delete;
    range_lock& operator=(const range_lock&) = delete;
    ~range_lock();

   private:
    [[nodiscard]] int set(short type) const noexcept;

    int descriptor_;
    std::int64_t first_;
    std::int64_t end_;
  };

 private:
  [[noreturn]] void refuse(int error_number, std::string_view action) const;

  std::string name_;
  std::string path_;
  descriptor descriptor_;
};

}  // namespace mpixx::detail
