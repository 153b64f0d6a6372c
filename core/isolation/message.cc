#include "core/isolation/message.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

constexpr uint64_t kLeastCapacity = 64 << 10;
constexpr uint64_t kWorthRemembering = 1 << 10;

// Writable for the reader too, since some drivers refuse to import memory that is not.
std::unique_ptr<const MappedFile> Map(const Descriptor& file, uint64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return nullptr;
  return std::make_unique<const MappedFile>(std::string_view(static_cast<char*>(start), bytes));
}

uint64_t ReadNumber(Reader& reader) {
  uint64_t number = 0;
  const std::string_view bytes = reader.Bytes(sizeof number);
  bytes.copy(reinterpret_cast<char*>(&number), bytes.size());
  return number;
}

}  // namespace

void Writer::Clear() {
  size_ = 0;
  blobs_.clear();
}

void Writer::Grow(uint64_t bytes) {
  if (!file_) {
    Descriptor file(memfd_create("tenon", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) throw std::bad_alloc();
    file_ = std::move(file);
  }
  // A file that grows past this limit raises a signal. Pages that are never written cost nothing.
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  const uint64_t capacity =
      std::min<uint64_t>(std::bit_ceil(std::max(bytes, kLeastCapacity)), limit.rlim_cur);
  if (bytes > std::min(capacity, PhysicalMemoryBytes()) ||
      ftruncate(file_.get(), static_cast<off_t>(capacity)) != 0) {
    throw std::bad_alloc();
  }
  mapping_ = nullptr;
  mapping_ = Map(file_, capacity);
  if (mapping_ == nullptr) {
    Abandon();
    throw std::bad_alloc();
  }
  has_grown_ = true;
}

void Writer::Bytes(const void* data, uint64_t bytes) {
  if (mapping_ == nullptr || size_ + bytes > mapping_->bytes().size()) Grow(size_ + bytes);
  if (bytes > 0) std::memcpy(const_cast<char*>(mapping_->bytes().data()) + size_, data, bytes);
  size_ += bytes;
}

void Writer::Blob(const void* data, uint64_t bytes) {
  uint64_t offset = RoundUp(size_ + sizeof offset, kCacheLine);
  if (bytes >= kWorthRemembering) offset = blobs_.try_emplace({data, bytes}, offset).first->second;
  Bytes(&offset, sizeof offset);
  if (offset < size_) return;
  size_ = offset;
  Bytes(data, bytes);
}

std::shared_ptr<const MappedFile> MapMessages(const Descriptor& file) {
  struct stat about {};
  if (fstat(file.get(), &about) != 0) return nullptr;
  return Map(file, about.st_size);
}

Reader::Reader(std::shared_ptr<const MappedFile> mapping, uint64_t size)
    : mapping_(std::move(mapping)) {
  if (size > 0 && Require(mapping_ != nullptr && size <= mapping_->bytes().size()))
    message_ = mapping_->bytes().substr(0, size);
}

std::string_view Reader::Bytes(uint64_t bytes) {
  if (!Require(bytes <= message_.size() - next_)) return {};
  return message_.substr(std::exchange(next_, next_ + bytes), bytes);
}

std::shared_ptr<const void> Reader::Blob(uint64_t bytes) {
  const uint64_t offset = ReadNumber(*this);
  if (!Require(offset % kCacheLine == 0 && offset <= message_.size() &&
               bytes <= message_.size() - offset)) {
    return nullptr;
  }
  next_ = std::max(next_, offset + bytes);
  return {mapping_, message_.data() + offset};
}

uint64_t Reader::Count() {
  const uint64_t count = ReadNumber(*this);
  return Require(count <= message_.size() - next_) ? count : 0;
}

}  // namespace tenon::core
