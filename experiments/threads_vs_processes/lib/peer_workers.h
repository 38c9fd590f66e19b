#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_PEER_WORKERS_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_PEER_WORKERS_H_

#include <string>

#include "common/harness/point.h"

namespace streamlab {

// How long a Python worker may take to answer. Many copies of PyTorch load
// slowly.
inline constexpr double kPeerLoadingMs = 300e3;

// Adds torch_processes or torch_mps, in which `count` workers each run the
// script with one model.
inline Variant& AddPeerWorkers(Point& point, WorkerKind kind, int count) {
  return point.AddPeer("torch_" + std::string(ToString(kind)), kind, count)
      .WithWorkerTimeout(kPeerLoadingMs);
}

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_PEER_WORKERS_H_
