#include "core/compiled_file/container.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <future>

#include "core/base/digest.h"
#include "core/base/proto_fields.h"
#include "core/system/file.h"
#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

static_assert(std::endian::native == std::endian::little);

// As in PNG, the first byte and the line end show a transfer that took the file for text.
constexpr std::array<char, kMagicBytes> kMagic = {'\x89', 'T', 'E', 'N', 'O', 'N', '\r', '\n'};
constexpr uint64_t kFormatVersion = 1;
constexpr uint64_t kAlignment = 64;
constexpr uint64_t kWorthAThread = 1 << 20;

struct Header {
  std::array<char, kMagicBytes> magic = kMagic;
  uint64_t version = kFormatVersion;
  uint64_t file_bytes = 0;
  uint64_t index_bytes = 0;
  std::array<char, 32> index_checksum = {};
};
static_assert(sizeof(Header) == kAlignment);

struct BlobRecord {
  uint64_t bytes = 0;
  std::string checksum;
  bool is_resident = false;
  uint64_t offset = 0;  // It follows from those before.
};

auto FieldsOf(BlobRecord& x) { return std::tie(x.bytes, x.checksum, x.is_resident); }

// A file, or bytes in memory.
struct Input {
  uint64_t bytes;
  std::function<Status(uint64_t offset, std::span<char> to)> read;
  // The first bytes, in a form that takes memory only while it is in use. May be null.
  std::function<StatusOr<FileContents>(uint64_t bytes)> map = nullptr;
};

template <typename... Pieces>
Status Damaged(const Pieces&... how) {
  return Invalid("the compiled file is damaged: ", how..., "; copy or compile it again");
}

StatusOr<FileContents> ReadPart(const Input& input, uint64_t offset, uint64_t bytes) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateHostMemory(bytes));
  TN_RETURN_IF_ERROR(input.read(offset, {static_cast<char*>(memory.get()), bytes}));
  return FileContents{memory, bytes};
}

// The first bytes of `padded`, if they have this checksum and only zeros follow them.
StatusOr<FileContents> Checked(FileContents padded, uint64_t bytes, std::string_view checksum,
                               std::string_view what) {
  const std::string_view all = padded.view();
  if (Checksum(all.substr(0, bytes)) != checksum ||
      all.find_first_not_of('\0', bytes) != std::string_view::npos) {
    return Damaged(what, " does not match its checksum");
  }
  if (padded.is_mapped) EvictMappedPages(all.data(), all.size());
  padded.bytes = bytes;
  return padded;
}

StatusOr<Header> ReadHeader(const Input& input) {
  Header header;
  const size_t available = std::min<uint64_t>(input.bytes, sizeof header);
  TN_RETURN_IF_ERROR(input.read(0, {reinterpret_cast<char*>(&header), available}));
  if (header.magic != kMagic)
    return Invalid("it is not a compiled file, or its first bytes are damaged");
  if (available == sizeof header && header.version > kFormatVersion) {
    return Unsupported("it is a compiled file of format version ", header.version,
                       ", and this Tenon reads up to version ", kFormatVersion,
                       "; upgrade Tenon, or compile the model with this one");
  }
  if (available < sizeof header || input.bytes < header.file_bytes) {
    return Invalid("the compiled file is truncated: it has ", input.bytes, " bytes of ",
                   available < sizeof header ? "many more" : Cat(header.file_bytes));
  }
  if (header.version == 0 || input.bytes != header.file_bytes || input.bytes % kAlignment != 0 ||
      header.index_bytes > input.bytes - sizeof header) {
    return Damaged("its header does not match its size");
  }
  return header;
}

// Those that lie in `start`, or with null those that are resident.
Status ReadBlobs(const Input& input, const FileContents* start,
                 const std::vector<BlobRecord>& records, std::vector<Blob>& blobs) {
  for (size_t i = 0; i < records.size(); ++i) {
    const BlobRecord& record = records[i];
    if (record.is_resident != (start == nullptr)) continue;
    const uint64_t padded = RoundUp(record.bytes, kAlignment);
    TN_ASSIGN_OR_RETURN(
        FileContents contents,
        start == nullptr
            ? ReadPart(input, record.offset, padded)
            : FileContents{
                  {start->data, start->view().data() + record.offset}, padded, start->is_mapped});
    TN_ASSIGN_OR_RETURN(contents, Checked(contents, record.bytes, record.checksum,
                                          Cat("the part at byte ", record.offset)));
    blobs[i] = {contents, record.is_resident, record.checksum};
  }
  return Ok();
}

StatusOr<Container> Read(const Input& input) {
  TN_ASSIGN_OR_RETURN(const Header header, ReadHeader(input));
  uint64_t offset = sizeof header + RoundUp(header.index_bytes, kAlignment);
  TN_ASSIGN_OR_RETURN(FileContents index, ReadPart(input, sizeof header, offset - sizeof header));
  TN_ASSIGN_OR_RETURN(
      index, Checked(index, header.index_bytes,
                     {header.index_checksum.data(), header.index_checksum.size()}, "its index"));
  Container container;
  std::vector<BlobRecord> records;
  Reader::Source source;
  if (!Reader(index.view(), source)(records, container.contents))
    return Damaged("its index is malformed");

  uint64_t mapped_end = offset;
  for (BlobRecord& record : records) {
    if (record.bytes > input.bytes - offset) return Damaged("its index lists more than it holds");
    record.offset = std::exchange(offset, offset + RoundUp(record.bytes, kAlignment));
    if (!record.is_resident) mapped_end = offset;
  }
  if (offset != input.bytes) return Damaged("its index lists less than it holds");

  container.blobs.resize(records.size());
  // Both kinds are about as large as the model, and are mostly a matter of copying.
  const bool is_worth_a_thread = input.bytes - mapped_end > kWorthAThread;
  std::future<Status> resident = std::async(
      is_worth_a_thread ? std::launch::async | std::launch::deferred : std::launch::deferred,
      [&] { return ReadBlobs(input, nullptr, records, container.blobs); });
  TN_ASSIGN_OR_RETURN(const FileContents start,
                      input.map ? input.map(mapped_end) : ReadPart(input, 0, mapped_end));
  if (start.bytes < mapped_end) return Damaged("it changed while it was being read");
  TN_RETURN_IF_ERROR(ReadBlobs(input, &start, records, container.blobs));
  TN_RETURN_IF_ERROR(resident.get());
  return container;
}

}  // namespace

bool StartsLikeContainer(std::string_view bytes) {
  return bytes.starts_with(std::string_view(kMagic.data(), kMagic.size() - 2));
}

Status WriteContainer(const Container& container, const std::string& path) {
  std::vector<BlobRecord> records;
  for (const Blob& blob : container.blobs)
    records.push_back({blob.contents.bytes, Checksum(blob.contents.view()), blob.is_resident});
  Writer index;
  index(records, container.contents);

  Header header{.index_bytes = index.bytes().size()};
  Checksum(index.bytes()).copy(header.index_checksum.data(), header.index_checksum.size());
  std::vector<std::string_view> parts;
  const auto add = [&](std::string_view bytes) {
    static constexpr std::array<char, kAlignment> kZeros = {};
    parts.insert(parts.end(), {bytes, {kZeros.data(), -bytes.size() % kAlignment}});
    header.file_bytes += RoundUp(bytes.size(), kAlignment);
  };
  add({reinterpret_cast<const char*>(&header), sizeof header});
  add(index.bytes());
  for (const Blob& blob : container.blobs) add(blob.contents.view());
  return WriteFile(path, parts);
}

StatusOr<Container> ReadContainer(const std::string& path, bool in_place) {
  StatusOr<Container> container;
  TN_RETURN_IF_ERROR(WithRegularFile(path, [&](int file, const struct stat& about) {
    const auto read = [&](uint64_t offset, std::span<char> to) {
      while (!to.empty()) {
        errno = EIO;  // For a file that ends early.
        const ssize_t count =
            TEMP_FAILURE_RETRY(pread(file, to.data(), to.size(), static_cast<off_t>(offset)));
        if (count <= 0) return FileError("read", path);
        offset += count;
        to = to.subspan(count);
      }
      return Ok();
    };
    const auto map = [&](uint64_t bytes) {
      return in_place ? MapFileInPlace(path) : SnapshotFile(path, bytes);
    };
    container = Read({static_cast<uint64_t>(about.st_size), read, map});
    return Ok();
  }));
  return container.ok() ? std::move(container) : Within(container.status(), "cannot load ", path);
}

StatusOr<Container> ParseContainer(std::string_view bytes) {
  return Read({bytes.size(), [&](uint64_t offset, std::span<char> to) {
                 bytes.copy(to.data(), to.size(), offset);
                 return Ok();
               }});
}

}  // namespace tenon::core
