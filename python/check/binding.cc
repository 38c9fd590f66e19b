// The C functions through which streamlab/_check/judge.py drives a
// ScriptChecker. They are called with the GIL held, which serialises them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "python/check/script_checker.h"

using streamlab::check::Finding;
using streamlab::check::ScriptChecker;
using streamlab::check::TensorUse;

extern "C" {

ScriptChecker* StreamlabNewChecker() { return new ScriptChecker; }
void StreamlabDeleteChecker(ScriptChecker* checker) { delete checker; }

int StreamlabAllocate(ScriptChecker* checker, int site, int thread, int stream,
                      int64_t bytes) {
  return checker->Allocate(site, thread, stream, bytes);
}

void StreamlabFree(ScriptChecker* checker, int buffer, int thread) {
  checker->Free(buffer, thread);
}

void StreamlabRecordStream(ScriptChecker* checker, int buffer, int stream) {
  checker->RecordStream(buffer, stream);
}

// The words of a use are its buffer, whether it writes, the bytes of an
// element, its offset, its number of dimensions, its shape and its strides.
// Returns whether there are findings to take.
int StreamlabWork(ScriptChecker* checker, int site, int thread, int stream,
                  const int64_t* words, int word_count) {
  std::vector<TensorUse> uses;
  for (std::span left(words, word_count); !left.empty();) {
    const auto rank = static_cast<size_t>(left[4]);
    uses.push_back({static_cast<int>(left[0]),
                    left[1] != 0,
                    {left[2], left[3], left.subspan(5, rank),
                     left.subspan(5 + rank, rank)}});
    left = left.subspan(5 + 2 * rank);
  }
  checker->Work(site, thread, stream, uses);
  return checker->has_findings() ? 1 : 0;
}

void StreamlabRecord(ScriptChecker* checker, int thread, int stream,
                     int event) {
  checker->Record(thread, stream, event);
}

void StreamlabWait(ScriptChecker* checker, int thread, int stream, int event) {
  checker->Wait(thread, stream, event);
}

void StreamlabWaitForStream(ScriptChecker* checker, int thread, int stream) {
  checker->WaitForStream(thread, stream);
}

void StreamlabWaitForCard(ScriptChecker* checker, int thread) {
  checker->WaitForCard(thread);
}

int StreamlabHasSeen(ScriptChecker* checker, int thread, int event) {
  return checker->HasSeen(thread, event) ? 1 : 0;
}

void StreamlabMakeBlocking(ScriptChecker* checker, int stream) {
  checker->MakeBlocking(stream);
}

// Writes the fields of the next finding in their order, and returns whether
// there was one.
int StreamlabTakeFinding(ScriptChecker* checker, int* fields) {
  if (!checker->has_findings()) return 0;
  const Finding found = checker->TakeFinding();
  std::ranges::copy(
      std::initializer_list<int>{static_cast<int>(found.kind), found.earlier,
                                 found.later, found.earlier_writes ? 1 : 0,
                                 found.later_writes ? 1 : 0, found.buffer,
                                 found.origin},
      fields);
  return 1;
}

}  // extern "C"
