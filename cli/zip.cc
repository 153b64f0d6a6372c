#include "cli/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "cli/text.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

// The records' signatures. The offsets of their fields below are those of PKWARE's APPNOTE.
constexpr std::string_view kLocalHeader = "PK\x03\x04";
constexpr std::string_view kDirectoryEntry = "PK\x01\x02";
constexpr std::string_view kDirectoryEnd = "PK\x05\x06";
constexpr std::string_view kZip64Locator = "PK\x06\x07";
constexpr uint64_t kSeeZip64 = 0xffffffff;
constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;

[[noreturn]] void Damaged() { throw Error(TN_INVALID, "the archive is truncated or damaged"); }

std::string_view Slice(std::string_view bytes, uint64_t offset, uint64_t count) {
  if (offset > bytes.size() || count > bytes.size() - offset) Damaged();
  return bytes.substr(offset, count);
}

// The bytes from `offset` on, which must start with `signature`.
std::string_view Record(std::string_view bytes, uint64_t offset, std::string_view signature) {
  if (Slice(bytes, offset, signature.size()) != signature) Damaged();
  return bytes.substr(offset);
}

uint64_t Field(std::string_view record, uint64_t offset, size_t width) {
  uint64_t value = 0;
  std::memcpy(&value, Slice(record, offset, width).data(), width);
  return value;
}

std::string_view Zip64Fields(std::string_view extras) {
  for (uint64_t at = 0; at + 4 <= extras.size(); at += 4 + Field(extras, at + 2, 2)) {
    if (Field(extras, at, 2) == 1) return Slice(extras, at + 4, Field(extras, at + 2, 2));
  }
  return {};
}

std::string Inflate(std::string_view deflated, uint64_t size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  std::string result;
  std::array<char, 1 << 16> block;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<const Bytef*>(deflated.data());
      stream.avail_in = static_cast<uInt>(std::min<size_t>(deflated.size(), 1 << 30));
      deflated.remove_prefix(stream.avail_in);
    }
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    result.append(block.data(), block.size() - stream.avail_out);
    if ((status != Z_OK && status != Z_STREAM_END) || result.size() > size) Damaged();
  }
  return result;
}

}  // namespace

bool IsZip(std::string_view bytes) {
  return bytes.starts_with(kLocalHeader) || bytes.starts_with(kDirectoryEnd);
}

ZipArchive::ZipArchive(std::string_view bytes) : bytes_(bytes) {
  constexpr size_t kEndSize = 22;
  constexpr size_t kLocatorSize = 20;
  if (bytes.size() < kEndSize) Damaged();
  const size_t end_offset = bytes.rfind(kDirectoryEnd, bytes.size() - kEndSize);
  const std::string_view end = Record(bytes, end_offset, kDirectoryEnd);
  uint64_t count = Field(end, 10, 2);
  uint64_t offset = Field(end, 16, 4);
  if (end_offset >= kLocatorSize &&
      bytes.substr(end_offset - kLocatorSize).starts_with(kZip64Locator)) {
    const std::string_view end64 = Slice(bytes, Field(bytes, end_offset - kLocatorSize + 8, 8), 56);
    count = Field(end64, 32, 8);
    offset = Field(end64, 48, 8);
  }
  while (members_.size() < count) {
    const std::string_view entry = Record(bytes, offset, kDirectoryEntry);
    const std::string_view name = Slice(entry, 46, Field(entry, 28, 2));
    const std::string_view extras = Slice(entry, 46 + name.size(), Field(entry, 30, 2));
    offset += 46 + name.size() + extras.size() + Field(entry, 32, 2);
    Member member = {.name = std::string(name),
                     .flags = Field(entry, 8, 2),
                     .method = Field(entry, 10, 2),
                     .checksum = Field(entry, 16, 4),
                     .size = Field(entry, 24, 4),
                     .stored_size = Field(entry, 20, 4),
                     .offset = Field(entry, 42, 4)};
    uint64_t wide_fields = 0;
    for (uint64_t* field : {&member.size, &member.stored_size, &member.offset}) {
      if (*field == kSeeZip64) *field = Field(Zip64Fields(extras), 8 * wide_fields++, 8);
    }
    members_.push_back(std::move(member));
  }
}

std::vector<std::string> ZipArchive::Names() const {
  std::vector<std::string> names;
  for (const Member& member : members_) names.push_back(member.name);
  return names;
}

std::string ZipArchive::Read(const std::string& name) const {
  // Of two members with one name, the later is the newer.
  const Member& member = *std::find_if(members_.rbegin(), members_.rend(),
                                       [&](const Member& each) { return each.name == name; });
  if ((member.flags & 1) != 0) throw Error(TN_INVALID, Quote(name) + " is encrypted");
  if (member.method != kStored && member.method != kDeflated) {
    throw Error(TN_INVALID, Quote(name) + " is compressed by a method other than deflate");
  }
  const std::string_view local = Record(bytes_, member.offset, kLocalHeader);
  const std::string_view stored =
      Slice(local, 30 + Field(local, 26, 2) + Field(local, 28, 2), member.stored_size);
  std::string data = member.method == kStored ? std::string(stored) : Inflate(stored, member.size);
  if (data.size() != member.size ||
      crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()) != member.checksum) {
    Damaged();
  }
  return data;
}

}  // namespace tenon::cli
