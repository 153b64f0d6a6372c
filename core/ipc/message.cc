#include "core/ipc/message.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <new>

#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

constexpr uint64_t kLeastCapacity = 64 << 10;
constexpr uint64_t kLargestPart = uint64_t{1} << 56;  // Sums of sizes cannot overflow.
constexpr uint64_t kWorthRemembering = 1 << 10;

// Writable for the reader too, since some drivers refuse to import memory that is not.
std::unique_ptr<const MappedFile> Map(const Descriptor& file, uint64_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return nullptr;
  return std::make_unique<const MappedFile>(std::string_view(static_cast<char*>(start), bytes));
}

}  // namespace

void Outbox::Clear() {
  size_ = 0;
  offsets_.clear();
  sizes_.clear();
  known_.clear();
}

void Outbox::Grow(uint64_t bytes) {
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

uint64_t Outbox::Append(uint64_t bytes) {
  if (bytes > kLargestPart) throw std::bad_alloc();
  const uint64_t end = RoundUp(size_ + bytes, kCacheLine);
  if (mapping_ == nullptr || end > mapping_->bytes().size()) Grow(end);
  return std::exchange(size_, end);
}

uint64_t Outbox::AddBlankFrame(uint64_t bytes) {
  offsets_.push_back(Append(bytes));
  sizes_.push_back(bytes);
  return sizes_.size() - 1;
}

uint64_t Outbox::AddFrame(const void* data, uint64_t bytes) {
  if (bytes >= kWorthRemembering) {
    const auto [entry, is_new] = known_.try_emplace({data, bytes}, sizes_.size());
    if (!is_new) return entry->second;
  }
  const uint64_t index = AddBlankFrame(bytes);
  std::copy_n(static_cast<const char*>(data), bytes, frame(index).data());
  return index;
}

std::span<char> Outbox::frame(uint64_t index) const { return {At(offsets_[index]), sizes_[index]}; }

Layout Outbox::AddText(std::string_view text) {
  const std::string_view sizes(reinterpret_cast<const char*>(sizes_.data()),
                               sizes_.size() * sizeof sizes_[0]);
  const uint64_t start = Append(sizes.size() + text.size());
  std::ranges::copy(text, std::ranges::copy(sizes, At(start)).out);
  return {start, sizes_.size(), text.size()};
}

std::shared_ptr<const MappedFile> MapMessages(const Descriptor& file) {
  struct stat about {};
  if (fstat(file.get(), &about) != 0) return nullptr;
  return Map(file, about.st_size);
}

Message Message::Open(Kind kind, std::shared_ptr<const MappedFile> mapping, const Layout& layout) {
  Message message{kind};
  Reader check = message.Read();
  const auto take = [&](std::string_view& from, uint64_t bytes) {
    if (!check.Require(bytes <= from.size())) return std::string_view();
    return std::exchange(from, from.substr(bytes)).substr(0, bytes);
  };
  std::string_view rest = mapping != nullptr ? mapping->bytes() : "";
  std::string_view frames = take(rest, layout.frame_bytes);
  for (uint64_t i = 0; i < layout.num_frames && check.ok(); ++i) {
    uint64_t bytes = 0;
    take(rest, sizeof bytes).copy(reinterpret_cast<char*>(&bytes), sizeof bytes);
    message.source.frames.push_back(take(frames, bytes));
    take(frames, -bytes % kCacheLine);
  }
  message.text = take(rest, layout.text_bytes);
  message.source.owner = std::move(mapping);
  return message;
}

}  // namespace tenon::core
