// This callback of sys.monitoring passes the commonest instructions of other
// threads during a set-up, for streamlab/_state/hold/access_filter.py. They
// read an object that isn't saved or hasn't changed, or call Python code. Any
// other goes on to a callback in Python, which takes a hundred times as long.
//
// It runs no Python code before it passes one, so no other thread comes
// between. Every reference here is borrowed.
//
// Python switches threads only at calls and loops, so programs get away with
// `count += 1` in several threads. A callback in Python would add switches, so
// the other threads wait here while one of them is in it.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>

// From Python's C API, which the interpreter that loads this provides.
extern "C" {
struct PyObject {
  ptrdiff_t references;
  PyObject* type;
};
extern PyObject PyModule_Type;
extern PyObject PyType_Type;
PyObject* PyDict_GetItem(PyObject* dict, PyObject* key);
ptrdiff_t PyDict_Size(PyObject* dict);
void PyErr_Clear();
PyObject* PyEval_GetFrame();
PyObject* PyEval_GetGlobals();
void PyEval_RestoreThread(void* state);
void* PyEval_SaveThread();
PyObject* PyList_GetItem(PyObject* list, ptrdiff_t index);
ptrdiff_t PyList_Size(PyObject* list);
ptrdiff_t PyLong_AsSsize_t(PyObject* number);
void* PyLong_AsVoidPtr(PyObject* number);
PyObject* PyLong_FromVoidPtr(const void* address);
PyObject* PyMethod_Function(PyObject* method);
PyObject* PyModule_GetDict(PyObject* module);
PyObject* PyObject_GenericGetAttr(PyObject* object, PyObject* name);
PyObject* PyObject_Vectorcall(PyObject* callable, PyObject* const* arguments,
                              size_t count, PyObject* keywords);
uintptr_t PyThread_get_thread_ident();
PyObject* PyTuple_GetItem(PyObject* tuple, ptrdiff_t index);
ptrdiff_t PyTuple_Size(PyObject* tuple);
int PyType_IsSubtype(PyObject* type, PyObject* base);
void Py_DecRef(PyObject* object);
void Py_IncRef(PyObject* object);
}

namespace streamlab::guard {
namespace {

// The items of the tuple that the callback is bound to.
enum Field : uint8_t {
  kCallback,  // The one in Python.
  kState,     // The address of a State.
  kSteps,     // By a code's id and an offset: a Shortcut, a word and a name.
  kHolders,   // By an object's id: a list of holders, each with its dict.
  kKinds,     // A Kind for each of a few exact types.
  kSavedName,
  kKeysName,
  kMroName,
  kNone,
  kDisable,  // What has sys.monitoring skip an instruction from now on.
};

// Python shares this. Only a thread that holds the GIL uses it.
struct State {
  enum Mode : uintptr_t { kPassesNothing, kFilters, kPassesEverything };

  Mode mode;
  uintptr_t own_thread;   // The set-up's. Filtering passes all of its steps.
  uintptr_t in_callback;  // The other thread that is in Python's, or 0.
};

// It is numbered as SHORTCUTS in steps.py, and Kind as in access_filter.py.
enum class Shortcut : uint8_t {
  kNever,
  kAttribute,
  kGlobal,
  kLook,
  kItem,
  kContains,
  kCall,
  kCallWithUnpacking,
};
enum class Kind : uint8_t {
  kOther,
  kConstant,
  kDict,
  kList,
  kTuple,
  kFunction,
  kMethod,
  kProxy,
};

// Returns the object in a word of a frame, which may be null. From Python 3.14,
// the lowest bit marks a borrowed reference.
PyObject* ObjectIn(uintptr_t word) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<PyObject*>(word & ~uintptr_t{1});
}

// Returns the words of the running frame, as operands.py finds them.
const uintptr_t* FrameWords() {
  constexpr int kInterpreterFrame = 3;
  return reinterpret_cast<const uintptr_t* const*>(
      PyEval_GetFrame())[kInterpreterFrame];
}

PyObject* FindById(PyObject* dict, const PyObject* object) {
  PyObject* id = PyLong_FromVoidPtr(object);
  PyObject* found = PyDict_GetItem(dict, id);
  Py_DecRef(id);
  return found;
}

class Filter {
 public:
  explicit Filter(PyObject* fields) : fields_(fields) {}

  PyObject* field(Field field) const { return PyTuple_GetItem(fields_, field); }

  // Returns null for an instruction that accesses nothing.
  PyObject* FindStep(PyObject* code, PyObject* offset) const {
    PyObject* steps = FindById(field(kSteps), code);
    return steps ? PyDict_GetItem(steps, offset) : nullptr;
  }

  bool Passes(PyObject* step) const {
    return Passes(
        static_cast<Shortcut>(PyLong_AsSsize_t(PyTuple_GetItem(step, 0))),
        FrameWords() + PyLong_AsSsize_t(PyTuple_GetItem(step, 1)),
        PyTuple_GetItem(step, 2));
  }

  // Returns a new reference.
  PyObject* Result(Field result) const {
    Py_IncRef(field(result));
    return field(result);
  }

 private:
  bool Passes(Shortcut shortcut, const uintptr_t* words, PyObject* name) const {
    switch (shortcut) {
      case Shortcut::kAttribute:
        return IsAttributeUnchanged(ObjectIn(words[0]), name);
      case Shortcut::kGlobal:
        return IsUnchanged(PyEval_GetGlobals(), name);
      case Shortcut::kLook:
        return IsUnchanged(ObjectIn(words[0]));
      case Shortcut::kItem:
        return IsItemUnchanged(ObjectIn(words[0]), ObjectIn(words[1]));
      case Shortcut::kContains:
        return KindOf(ObjectIn(words[1])) == Kind::kDict &&
               IsItemUnchanged(ObjectIn(words[1]), ObjectIn(words[0]));
      case Shortcut::kCallWithUnpacking:
        if (KindOf(ObjectIn(words[2])) != Kind::kTuple) return false;
        [[fallthrough]];
      case Shortcut::kCall:  // Python 3.12 may leave the first word empty.
        return IsPython(ObjectIn(ObjectIn(words[0]) ? words[0] : words[1]));
      default:
        return false;
    }
  }

  Kind KindOf(const PyObject* object) const {
    PyObject* kind = PyDict_GetItem(field(kKinds), object->type);
    return kind ? static_cast<Kind>(PyLong_AsSsize_t(kind)) : Kind::kOther;
  }

  // Returns an attribute of a holder.
  PyObject* Attribute(PyObject* object, Field name) const {
    PyObject* value = PyObject_GenericGetAttr(object, field(name));
    Py_DecRef(value);
    return value;
  }

  bool IsPython(PyObject* called) const {
    if (KindOf(called) == Kind::kMethod) called = PyMethod_Function(called);
    return KindOf(called) == Kind::kFunction;
  }

  bool IsAttributeUnchanged(PyObject* owner, PyObject* name) const {
    if (KindOf(owner) == Kind::kProxy) return false;
    if (PyType_IsSubtype(owner->type, &PyModule_Type) != 0) {
      return IsUnchanged(PyModule_GetDict(owner), name);
    }
    const bool is_class = PyType_IsSubtype(owner->type, &PyType_Type) != 0;
    PyObject* bases = PyObject_GenericGetAttr(is_class ? owner : owner->type,
                                              field(kMroName));
    if (bases == nullptr) PyErr_Clear();
    bool is_unchanged = bases && KindOf(bases) == Kind::kTuple;
    for (ptrdiff_t i = 0; is_unchanged && i < PyTuple_Size(bases); ++i) {
      is_unchanged = IsUnchanged(PyTuple_GetItem(bases, i), name);
    }
    Py_DecRef(bases);
    return is_unchanged && IsUnchanged(owner, name);
  }

  bool IsItemUnchanged(PyObject* container, PyObject* key) const {
    return KindOf(key) == Kind::kConstant &&
           (KindOf(container) == Kind::kDict ? IsUnchanged(container, key)
                                             : IsUnchanged(container));
  }

  // Whether it is a constant or a container, which isn't saved or stays empty.
  bool IsUnchanged(PyObject* value) const {
    const Kind kind = KindOf(value);
    if (kind == Kind::kConstant || kind == Kind::kTuple) return true;
    return (kind == Kind::kDict || kind == Kind::kList) &&
           AllHolders(value, [this](PyObject* holder, PyObject* dict) {
             return dict && PyDict_Size(dict) == 0 &&
                    PyDict_Size(Attribute(holder, kSavedName)) == 0;
           });
  }

  bool IsUnchanged(PyObject* owner, PyObject* key) const {
    return AllHolders(owner, [this, key](PyObject* holder, PyObject* dict) {
      PyObject* saved = PyDict_GetItem(Attribute(holder, kSavedName), key);
      if (dict == nullptr) return saved == nullptr;
      // A holder's further keys are a tuple only if there are none.
      return saved == PyDict_GetItem(dict, key) ||
             (!saved && KindOf(Attribute(holder, kKeysName)) == Kind::kTuple);
    });
  }

  // `holds` takes a holder, and the dict that it describes or null.
  template <typename Predicate>
  bool AllHolders(PyObject* owner, Predicate holds) const {
    PyObject* holders = FindById(field(kHolders), owner);
    for (ptrdiff_t i = 0; holders && i < PyList_Size(holders); ++i) {
      PyObject* pair = PyList_GetItem(holders, i);
      PyObject* dict = PyTuple_GetItem(pair, 1);
      if (dict == field(kNone)) dict = nullptr;
      if (!holds(PyTuple_GetItem(pair, 0), dict)) return false;
    }
    return true;
  }

  PyObject* fields_;
};

// The wait has a limit, since a finalizer that runs in that callback may need a
// lock of this thread's.
void WaitForOtherCallback(const State& state) {
  using std::chrono_literals::operator""us;
  constexpr int kMostPolls = 5000;
  for (int poll = 0; state.in_callback != 0 && poll < kMostPolls; ++poll) {
    void* thread = PyEval_SaveThread();
    std::this_thread::sleep_for(200us);
    PyEval_RestoreThread(thread);
  }
}

// Its arguments are the code and the offset of an instruction.
PyObject* BeforeInstruction(PyObject* fields, PyObject* const* arguments,
                            ptrdiff_t count) {
  const Filter filter(fields);
  State& state = *static_cast<State*>(PyLong_AsVoidPtr(filter.field(kState)));
  const auto call_python = [&] {
    return PyObject_Vectorcall(filter.field(kCallback), arguments, count,
                               nullptr);
  };
  PyObject* step = filter.FindStep(arguments[0], arguments[1]);
  if (step == nullptr) {
    const bool has_ended = state.mode == State::kPassesEverything;
    return filter.Result(has_ended ? kNone : kDisable);
  }
  const uintptr_t thread = PyThread_get_thread_ident();
  if (thread == state.own_thread) {
    return state.mode == State::kPassesNothing ? call_python()
                                               : filter.Result(kNone);
  }
  // A callback that sleeps lets the others in, and the step then starts again.
  Py_IncRef(fields);  // The set-up may end meanwhile.
  PyObject* result = nullptr;
  while (true) {
    WaitForOtherCallback(state);
    if (state.mode == State::kPassesEverything ||
        (state.mode == State::kFilters && filter.Passes(step))) {
      result = filter.Result(kNone);
      break;
    }
    state.in_callback = thread;
    result = call_python();
    const bool has_slept = state.in_callback != thread;
    if (!has_slept) state.in_callback = 0;
    if (!has_slept || result == nullptr) break;
    Py_DecRef(result);
  }
  Py_DecRef(fields);
  return result;
}

// It is laid out as Python's PyMethodDef.
struct Method {
  const char* name;
  decltype(&BeforeInstruction) function;
  int flags;
  const char* doc;
};

}  // namespace
}  // namespace streamlab::guard

// Returns the definition from which Python makes a function of the callback.
extern "C" const void* StreamlabAccessFilter() {
  constexpr int kFastCall = 0x80;
  static constexpr streamlab::guard::Method kMethod = {
      "before_instruction", streamlab::guard::BeforeInstruction, kFastCall,
      nullptr};
  return &kMethod;
}
