// What the plugin's ELF file exports and imports.
#include <elf.h>
#include <link.h>

#include <cstring>

#include "conformance/cases/cases.h"
#include "support/file.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

struct Linkage {
  std::vector<std::string> exports;
  std::vector<std::string> imports;
  std::vector<std::string> libraries;
};

class ElfFile {
 public:
  explicit ElfFile(const std::string& path) : bytes_(support::ReadFile(path)) {}

  Linkage Read() const {
    const auto header = At<ElfW(Ehdr)>(0);
    Require(header.e_ident[EI_CLASS] == (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32) &&
                header.e_type == ET_DYN,
            "the file is not a shared library for this kind of machine");
    if (header.e_shnum == 0)
      throw CaseEnded(Outcome::kUnverified, "the file has no section headers");
    const auto section_at = [&](size_t i) {
      return At<ElfW(Shdr)>(header.e_shoff + i * sizeof(ElfW(Shdr)));
    };
    Linkage linkage;
    for (size_t i = 0; i < header.e_shnum; ++i) {
      const ElfW(Shdr) section = section_at(i);
      if (section.sh_type != SHT_DYNSYM && section.sh_type != SHT_DYNAMIC) continue;
      const size_t names = section_at(section.sh_link).sh_offset;
      const size_t step = section.sh_type == SHT_DYNSYM ? sizeof(ElfW(Sym)) : sizeof(ElfW(Dyn));
      for (size_t at = 0; at < section.sh_size; at += step) {
        if (section.sh_type == SHT_DYNSYM) {
          const auto symbol = At<ElfW(Sym)>(section.sh_offset + at);
          if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL || symbol.st_shndx == SHN_ABS) continue;
          (symbol.st_shndx == SHN_UNDEF ? linkage.imports : linkage.exports)
              .push_back(NameAt(names + symbol.st_name));
        } else if (const auto entry = At<ElfW(Dyn)>(section.sh_offset + at);
                   entry.d_tag == DT_NEEDED) {
          linkage.libraries.push_back(NameAt(names + entry.d_un.d_val));
        }
      }
    }
    return linkage;
  }

 private:
  void RequireBytes(size_t offset, size_t count) const {
    Require(offset <= bytes_.size() && count <= bytes_.size() - offset,
            "the library's file is cut short or damaged");
  }
  template <typename T>
  T At(size_t offset) const {
    RequireBytes(offset, sizeof(T));
    T value;
    std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }
  std::string NameAt(size_t offset) const {
    RequireBytes(offset, 1);
    return bytes_.data() + offset;
  }

  std::string bytes_;
};

void RequireNone(std::vector<std::string> names, const std::string& rule) {
  constexpr size_t kShown = 5;
  const size_t count = names.size();
  names.resize(std::min(count, kShown));
  Require(count == 0,
          rule + ": " + support::Join(names, ", ") +
              (count > kShown ? " and " + std::to_string(count - kShown) + " more" : ""));
}

Route Exports(Session& session) {
  std::vector<std::string> names = ElfFile(session.device().library).Read().exports;
  Require(std::erase(names, "tn_plugin_entry") > 0, "the library does not export tn_plugin_entry");
  // Linkers add names such as _init and __bss_start. C++ names start with _Z.
  std::erase_if(names, [](const auto& name) { return name[0] == '_' && !name.starts_with("_Z"); });
  RequireNone(names, "only tn_plugin_entry may be exported (tenon_add_plugin hides the rest), not");
  return Route::kNone;
}

Route Imports(Session& session) {
  Linkage linkage = ElfFile(session.device().library).Read();
  std::erase_if(linkage.imports, [](const auto& name) { return !name.starts_with("tn_"); });
  RequireNone(linkage.imports, "a plugin reaches the host through its table, but this one imports");
  std::erase_if(linkage.libraries,
                [](const auto& name) { return !name.starts_with("libtenon.so"); });
  RequireNone(linkage.libraries, "a plugin links no Tenon library, but this one needs");
  return Route::kNone;
}

}  // namespace

void AddBinaryCases(Cases& cases) {
  cases.push_back({"contract/binary/exports", Exports});
  cases.push_back({"contract/binary/imports", Imports});
}

}  // namespace tenon::conformance
