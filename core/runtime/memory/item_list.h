// The items of a sequence or an optional at run time.
//
// A sequence is a value: inserting into one makes another, and leaves the first as it was. A loop
// that appends n times would then copy n * n / 2 items. So a list may share its storage with the
// lists that it grew from, each of which sees only its own first items.
#ifndef TENON_CORE_RUNTIME_MEMORY_ITEM_LIST_H_
#define TENON_CORE_RUNTIME_MEMORY_ITEM_LIST_H_

#include <cstddef>
#include <deque>
#include <iterator>
#include <memory>
#include <vector>

namespace tenon::core {

template <typename Item>
class ItemList {
 public:
  // Any number of threads may use such a list at once, and append to copies of it.
  explicit ItemList(std::vector<Item> items = {})
      : storage_(std::make_shared<std::deque<Item>>(std::make_move_iterator(items.begin()),
                                                    std::make_move_iterator(items.end()))),
        size_(items.size()) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const Item& operator[](size_t index) const { return (*storage_)[index]; }
  auto begin() const { return storage_->cbegin(); }
  auto end() const { return begin() + static_cast<std::ptrdiff_t>(size_); }

  // Copies of the list keep their items. It takes constant time if the list was made by Append, and
  // no copy of it was appended to. From now on, only one thread may use the list and its copies.
  void Append(const Item& item) {
    if (!may_grow_ || size_ != storage_->size())
      storage_ = std::make_shared<std::deque<Item>>(begin(), end());
    storage_->push_back(item);
    ++size_;
    may_grow_ = true;
  }

 private:
  // A deque, since a kernel may hold an item of its input while it appends to its output.
  std::shared_ptr<std::deque<Item>> storage_;
  size_t size_;
  bool may_grow_ = false;  // Append made the storage, so no other thread reads it.
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_MEMORY_ITEM_LIST_H_
