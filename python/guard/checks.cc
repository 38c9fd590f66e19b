// This library compares Python objects and tensors with what they held earlier,
// for streamlab/_state/checks.py. A model has thousands of places to compare
// before each launch, which takes Python itself ten times as long.
//
// The caller holds the GIL, and keeps every object here alive.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

// From Python's stable ABI, which the interpreter that loads this provides.
extern "C" {
struct PyObject;
ptrdiff_t PyDict_Size(PyObject* dict);
int PyDict_Next(PyObject* dict, ptrdiff_t* position, PyObject** key,
                PyObject** value);
PyObject* PyDict_GetItem(PyObject* dict, PyObject* key);
ptrdiff_t PyList_Size(PyObject* list);
PyObject* PyList_GetItem(PyObject* list, ptrdiff_t index);
ptrdiff_t PySet_Size(PyObject* set);
int PySet_Contains(PyObject* set, PyObject* key);
PyObject* PyObject_GetAttr(PyObject* object, PyObject* name);
PyObject* PyObject_CallFunctionObjArgs(PyObject* callable, ...);
PyObject* PyObject_CallNoArgs(PyObject* callable);
int PyObject_RichCompareBool(PyObject* a, PyObject* b, int operation);
int PyObject_IsTrue(PyObject* object);
void Py_DecRef(PyObject* object);
void PyErr_Clear();

// These are from Python 3.12 on, and are null before.
using PyDictWatcher = int (*)(int change, PyObject* dict, PyObject* key,
                              PyObject* value);
[[gnu::weak]] int PyDict_AddWatcher(PyDictWatcher watcher);
[[gnu::weak]] int PyDict_Watch(int watcher, PyObject* dict);
}

namespace streamlab::guard {

// Every field of these is one word, so Python writes them as arrays of words.

// A dict, a list or a set. Its items are the next `size` in their own array.
struct Container {
  PyObject* object;
  ptrdiff_t size;
};

struct Item {
  PyObject* key;    // Null in a list or a set.
  PyObject* value;  // Null if any value will do.
};

// One key of a dict, or one attribute of an object.
struct Entry {
  PyObject* owner;
  PyObject* key;
  PyObject* value;  // Null if it must be absent.
};

// A function of no arguments, and what it must return.
struct Call {
  PyObject* function;
  PyObject* result;
};

// Some host memory. What it held is the next `size` of Checks::expected_bytes.
struct Bytes {
  const char* address;
  size_t size;
};

template <typename T>
struct Array {
  std::span<const T> all() const { return {first, bytes / sizeof(T)}; }

  const T* first;
  size_t bytes;
};

struct Checks {
  Array<Container> dicts;
  Array<Item> dict_items;
  Array<Container> lists;
  Array<Item> list_items;
  Array<Container> sets;
  Array<Item> set_items;
  Array<Entry> entries;
  Array<Entry> attributes;
  Array<Call> calls;
  Array<Bytes> bytes;
  Array<char> expected_bytes;
  PyObject* are_equal;  // Is called with two objects that aren't the same one.
  // What DictChanges() was when `dicts` last held, or 0.
  uint64_t dict_changes;
};

namespace {

// Counts the changes of every dict that has ever been checked. Most of the
// checks are of dicts, and need no repeating while this stands still.
uint64_t& DictChanges() {
  static uint64_t count = 1;
  return count;
}

// Returns false if this Python can't count the changes.
bool WatchDicts(std::span<const Container> dicts) {
  static const int watcher_id = [] {
    if (PyDict_AddWatcher == nullptr) return -1;
    const int watcher =
        PyDict_AddWatcher([](int, PyObject*, PyObject*, PyObject*) {
          ++DictChanges();
          return 0;
        });
    PyErr_Clear();  // Other libraries may have taken all of the watchers.
    return watcher;
  }();
  return watcher_id >= 0 &&
         std::ranges::all_of(dicts, [](const Container& dict) {
           return PyDict_Watch(watcher_id, dict.object) == 0;
         });
}

class Checker {
 public:
  explicit Checker(Checks& checks) : checks_(checks) {}

  bool AllHold() {
    return WatchedDictsHold() && ListsHold() && SetsHold() &&
           std::ranges::all_of(checks_.entries.all(),
                               [&](const Entry& e) { return EntryHolds(e); }) &&
           std::ranges::all_of(
               checks_.attributes.all(),
               [&](const Entry& e) { return AttributeHolds(e); }) &&
           std::ranges::all_of(checks_.calls.all(), CallHolds) && BytesHold();
  }

 private:
  bool Same(PyObject* expected, PyObject* found) {
    if (expected == found) return true;
    if (expected == nullptr || found == nullptr) return false;
    found_stand_in_ = true;
    PyObject* answer = PyObject_CallFunctionObjArgs(checks_.are_equal, expected,
                                                    found, nullptr);
    const bool same = answer != nullptr && PyObject_IsTrue(answer) == 1;
    Py_DecRef(answer);
    return same;
  }

  bool WatchedDictsHold() {
    if (checks_.dict_changes == DictChanges()) return true;
    const bool is_watched =
        checks_.dict_changes != 0 || WatchDicts(checks_.dicts.all());
    const uint64_t changes = DictChanges();
    if (!DictsHold()) return false;
    // An equal list in the place of another may change with no dict changing.
    if (is_watched && !found_stand_in_) checks_.dict_changes = changes;
    return true;
  }

  bool DictsHold() {
    const Item* item = checks_.dict_items.first;
    for (const Container& dict : checks_.dicts.all()) {
      if (PyDict_Size(dict.object) != dict.size) return false;
      ptrdiff_t position = 0;
      for (const Item* end = item + dict.size; item != end; ++item) {
        Item found = {};
        if (PyDict_Next(dict.object, &position, &found.key, &found.value) ==
                0 ||
            found.key != item->key ||
            (item->value != nullptr && !Same(item->value, found.value))) {
          return false;
        }
      }
    }
    return true;
  }

  bool ListsHold() {
    const Item* item = checks_.list_items.first;
    for (const Container& list : checks_.lists.all()) {
      if (PyList_Size(list.object) != list.size) return false;
      for (ptrdiff_t index = 0; index < list.size; ++index, ++item) {
        if (item->value != nullptr &&
            !Same(item->value, PyList_GetItem(list.object, index))) {
          return false;
        }
      }
    }
    return true;
  }

  bool SetsHold() const {
    const Item* item = checks_.set_items.first;
    for (const Container& set : checks_.sets.all()) {
      if (PySet_Size(set.object) != set.size) return false;
      for (const Item* end = item + set.size; item != end; ++item) {
        if (PySet_Contains(set.object, item->value) != 1) return false;
      }
    }
    return true;
  }

  bool EntryHolds(const Entry& entry) {
    return Same(entry.value, PyDict_GetItem(entry.owner, entry.key));
  }

  bool AttributeHolds(const Entry& entry) {
    PyObject* found = PyObject_GetAttr(entry.owner, entry.key);
    if (found == nullptr) PyErr_Clear();
    const bool same = Same(entry.value, found);
    Py_DecRef(found);
    return same;
  }

  static bool CallHolds(const Call& call) {
    constexpr int kEqual = 2;  // Py_EQ
    PyObject* found = PyObject_CallNoArgs(call.function);
    const bool same = found != nullptr &&
                      PyObject_RichCompareBool(found, call.result, kEqual) == 1;
    Py_DecRef(found);
    return same;
  }

  // A launch has usually pushed these out of the caches, so they are fetched
  // well ahead. One may be memory that is freed if an earlier one has changed.
  bool BytesHold() const {
    constexpr size_t kAhead = 24;
    const std::span<const Bytes> all = checks_.bytes.all();
    const char* expected = checks_.expected_bytes.first;
    for (size_t index = 0; index < all.size(); ++index) {
      const Bytes& later = all[std::min(index + kAhead, all.size() - 1)];
      __builtin_prefetch(later.address);
      __builtin_prefetch(later.address + later.size / 2);
      __builtin_prefetch(later.address + later.size - 1);
      const auto [address, size] = all[index];
      if (std::memcmp(address, expected, size) != 0) return false;
      expected += size;
    }
    return true;
  }

  Checks& checks_;
  bool found_stand_in_ = false;  // An equal object, in the place of another.
};

}  // namespace

extern "C" bool StreamlabChecksHold(Checks* checks) {
  const bool hold = Checker(*checks).AllHold();
  PyErr_Clear();  // A comparison that raised has counted as a difference.
  return hold;
}

}  // namespace streamlab::guard
