#include "cli/zip.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <new>

#include "cli/text.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

[[noreturn]] void Fail(int libzip_code) {
  if (libzip_code == ZIP_ER_MEMORY) throw std::bad_alloc();
  throw Error(TN_INVALID, "the archive is truncated or damaged");
}

zip_t* Open(std::string_view bytes) {
  // libzip takes no bytes at all for a new archive.
  if (bytes.empty()) Fail(ZIP_ER_NOZIP);
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  zip_t* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  if (archive != nullptr) return archive;  // It now owns the source.
  zip_source_free(source);
  Fail(zip_error_code_zip(&error));
}

}  // namespace

bool IsZip(std::string_view bytes) {
  // The header of the first member, or the end record of an archive that has none.
  return bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06");
}

ZipArchive::ZipArchive(std::string_view bytes) : archive_(Open(bytes), zip_discard) {
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    const char* name = zip_get_name(archive_.get(), i, ZIP_FL_ENC_RAW);
    if (name == nullptr) Fail(zip_error_code_zip(zip_get_error(archive_.get())));
    names_.emplace_back(name);
  }
}

std::string ZipArchive::Read(const std::string& name) const {
  // Of two members with one name, the later is the newer.
  const auto index = names_.rend() - std::find(names_.rbegin(), names_.rend(), name) - 1;
  zip_stat_t member;
  if (zip_stat_index(archive_.get(), index, 0, &member) != 0) Fail(ZIP_ER_INCONS);
  if (member.encryption_method != ZIP_EM_NONE) {
    throw Error(TN_INVALID, Quote(name) + " is encrypted");
  }
  // NumPy writes only these two, and which others libzip has depends on how it was built.
  if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE) {
    throw Error(TN_INVALID, Quote(name) + " is compressed by a method other than deflate");
  }
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  if (file == nullptr) Fail(zip_error_code_zip(zip_get_error(archive_.get())));

  // libzip verifies the checksum in the read that finds the end.
  std::string data;
  std::array<char, 1 << 16> block;
  while (const zip_int64_t count = zip_fread(file.get(), block.data(), block.size())) {
    if (count < 0) Fail(zip_error_code_zip(zip_file_get_error(file.get())));
    if (data.append(block.data(), count).size() > member.size) break;
  }
  if (data.size() != member.size) Fail(ZIP_ER_INCONS);
  return data;
}

}  // namespace tenon::cli
