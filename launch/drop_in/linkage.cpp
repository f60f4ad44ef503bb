// Reads the dynamic section of an ELF file.
#include "launch/drop_in/linkage.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>

namespace mpixx::launch {
namespace {

/// Gives zeros for a place past the end of the file.
template <class T>
T read(std::ifstream& file, std::uint64_t offset) {
  T value{};
  return file.seekg(offset).read(reinterpret_cast<char*>(&value), sizeof value) ? value : T{};
}

}  // namespace

linkage linkage_of(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  const auto header = read<Elf64_Ehdr>(file, 0);
  if (std::memcmp(header.e_ident, ELFMAG "\2", SELFMAG + 1) != 0) return {};
  std::vector<Elf64_Phdr> segments;
  std::vector<Elf64_Dyn> entries;
  for (int i = 0; i < header.e_phnum && file; ++i) {
    const auto& segment =
        segments.emplace_back(read<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr)));
    for (auto at = segment.p_offset; segment.p_type == PT_DYNAMIC; at += sizeof(Elf64_Dyn)) {
      if (entries.emplace_back(read<Elf64_Dyn>(file, at)).d_tag == DT_NULL) break;
    }
  }
  const auto strings = std::ranges::find(entries, DT_STRTAB, &Elf64_Dyn::d_tag);
  if (strings == entries.end()) return {};
  linkage found;
  for (const Elf64_Phdr& segment : segments) {
    const std::uint64_t within = strings->d_un.d_ptr - segment.p_vaddr;
    if (segment.p_type != PT_LOAD || within >= segment.p_filesz) continue;
    for (const Elf64_Dyn& entry : entries) {
      found.has_rpath |= entry.d_tag == DT_RPATH;
      const bool is_path = entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH;
      if (entry.d_tag != DT_NEEDED && !is_path) continue;
      std::getline(file.seekg(segment.p_offset + within + entry.d_un.d_val),
                   is_path ? found.run_path : found.needed.emplace_back(), '\0');
    }
  }
  return found;
}

}  // namespace mpixx::launch
