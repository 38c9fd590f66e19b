// An experiment for peers_test. testdata/peers/torch/torch_peer.py has its
// Python variants, which need no GPU.

#include <cstdlib>
#include <fstream>
#include <string>

#include "common/harness/study.h"

namespace streamlab {
namespace {

// Copies one value, and notes each execution in $DIARY as the peers do.
Schedule NotedCopy() {
  Schedule s;
  const StreamId stream = s.AddStream();
  s.Launch(stream, {.name = "copy",
                    .reads = {s.Input("x", Space::kDevice, 1)},
                    .writes = {s.Output("y", Space::kDevice, 1)},
                    .reference = [](const KernelArguments& a) {
                      a.writes[0][0] = a.reads[0][0];
                      std::ofstream(std::getenv("DIARY"), std::ios::app) << 'c';
                    }});
  s.HostWait(stream);
  return s;
}

void DefineMixed(Point& point) {
  point.Add("base", NotedCopy).OnCpu();
  for (const char* name :
       {"sound", "other", "scaled", "self_timed", "twice", "raw", "silent",
        "wrong", "raises", "crashes", "crashes_late", "hangs", "large"}) {
    point.AddPeer(name).OnCpu();
  }
  point.AddPeer("pair", WorkerKind::kProcesses, 2).OnCpu();
  point.AddPeer("on_card");
  point.SetPeerJob(R"({"ms": 30})");
}

void DefineByPoint(Point& point) {
  for (const char* name : {"base", "sound", "wrong"}) {
    point.AddPeer(name).OnCpu();
  }
  point.SetPeerReference("reference");
}

void DefineImporting(Point& point) { point.AddPeer("imports").OnCpu(); }

STREAMLAB_STUDY({.name = "importing",
                 .baseline = "imports",
                 .axes = {{.name = "n",
                           .max = 6,
                           .smoke = {1, 2, 3, 4, 5, 6},
                           .quick = {1}}},
                 .define = DefineImporting,
                 .peer_imports = {"no_such_module", "library"}});

STREAMLAB_STUDY({.name = "mixed", .baseline = "base", .define = DefineMixed});

STREAMLAB_STUDY({.name = "whole", .baseline = "base", .define = DefineByPoint});

}  // namespace
}  // namespace streamlab
