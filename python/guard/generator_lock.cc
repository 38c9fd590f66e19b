// This function advances a random generator's offset under PyTorch's own mutex,
// for streamlab/_gpu/generator_lock.py. In Python, the interpreter could switch
// to a thread that then waited for the mutex without giving the GIL back.
//
// The caller holds the GIL.

#include <mutex>

// From Python's stable ABI, which the interpreter that loads this provides.
extern "C" {
struct PyObject;
PyObject* PyObject_CallFunctionObjArgs(PyObject* callable, ...);
PyObject* PyNumber_Add(PyObject* a, PyObject* b);
void Py_DecRef(PyObject* object);
}

// Calls `write(read() + count)`. It returns what `read` gave, or else null with
// Python's error set.
extern "C" PyObject* StreamlabAdvanceUnderLock(std::mutex* mutex,
                                               PyObject* read, PyObject* write,
                                               PyObject* count) {
  const std::scoped_lock lock(*mutex);
  PyObject* start = PyObject_CallFunctionObjArgs(read, nullptr);
  if (start == nullptr) return nullptr;
  PyObject* end = PyNumber_Add(start, count);
  PyObject* written = end == nullptr
                          ? nullptr
                          : PyObject_CallFunctionObjArgs(write, end, nullptr);
  Py_DecRef(end);
  if (written == nullptr) {
    Py_DecRef(start);
    return nullptr;
  }
  Py_DecRef(written);
  return start;
}
