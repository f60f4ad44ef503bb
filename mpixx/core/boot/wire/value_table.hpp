// What all ranks of a job have published by the end of their start-up, in one block of bytes. Our
// mpiexec gives each host one copy, which its ranks map.
//
// The block begins with an offset for each rank, and one for its end. A rank's entry is a series of
// keys and values, each after its length. All numbers have 32 bits.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mpixx::detail {

/// Adds a value to one rank's entry.
void add_to_entry(std::string& entry, std::string_view key, std::string_view value);

/// Joins the entries of all ranks.
std::string make_value_table(std::span<const std::string> entries);

/// Gives nothing if the table lacks the value, or is damaged.
std::optional<std::string_view> find_in_table(std::string_view table, int rank,
                                              std::string_view key) noexcept;

}  // namespace mpixx::detail
