// This code keeps Python's pending exception safe from PyTorch's GPU tracing,
// for streamlab/_check/real_card.py. That tracing calls Python whenever a
// tensor is freed. If an exception is unwinding the stack then, PyTorch
// discards it, and the interpreter crashes.
//
// PyTorch traces through the virtual functions of one object. The stand-in here
// sets the exception aside, and calls the same function of the real one.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

// From Python's stable ABI, which the interpreter that loads this provides.
extern "C" {
struct PyObject;
void PyErr_Fetch(PyObject** type, PyObject** value, PyObject** traceback);
void PyErr_Restore(PyObject* type, PyObject* value, PyObject* traceback);
int PyGILState_Ensure();
void PyGILState_Release(int state);
int Py_IsInitialized();
}

namespace streamlab::check {
namespace {

// Each tracing function takes at most three integers, and returns nothing.
struct Tracer;
using Function = void (*)(const Tracer*, uintptr_t, uintptr_t, uintptr_t);

// These are laid out as c10::impl::PyInterpreterVTable and PyInterpreter.
struct Tracer {
  const Function* functions;
};
struct Interpreter {
  const Tracer* tracer;
};

constexpr size_t kMostFunctions = 128;  // PyTorch has about 45.

const Interpreter*& RealInterpreter() {
  static const Interpreter* interpreter = nullptr;
  return interpreter;
}

template <size_t kIndex>
void Forward(const Tracer* /*stand_in*/, uintptr_t first, uintptr_t second,
             uintptr_t third) {
  if (Py_IsInitialized() == 0) return;
  const int state = PyGILState_Ensure();
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  const Tracer* real = RealInterpreter()->tracer;
  real->functions[kIndex](real, first, second, third);
  PyErr_Restore(type, value, traceback);
  PyGILState_Release(state);
}

template <size_t... kIndices>
constexpr auto MakeFunctions(std::index_sequence<kIndices...> /*indices*/) {
  return std::array<Function, sizeof...(kIndices)>{&Forward<kIndices>...};
}

constexpr auto kFunctions =
    MakeFunctions(std::make_index_sequence<kMostFunctions>());
constexpr Tracer kTracer = {kFunctions.data()};
constexpr Interpreter kStandIn = {&kTracer};

}  // namespace
}  // namespace streamlab::check

// Puts the stand-in into c10::impl::GPUTrace::gpuTraceState, for good. Tracing
// must have been turned on. A second call does nothing.
extern "C" void StreamlabGuardTracing(std::atomic<const void*>* state) {
  namespace check = streamlab::check;
  if (const void* real = state->load(); real != &check::kStandIn) {
    check::RealInterpreter() = static_cast<const check::Interpreter*>(real);
    state->store(&check::kStandIn);
  }
}
