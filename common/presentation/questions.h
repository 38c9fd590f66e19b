// The questions that the report opens with, from each questions.toml.

#ifndef STREAMLAB_COMMON_PRESENTATION_QUESTIONS_H_
#define STREAMLAB_COMMON_PRESENTATION_QUESTIONS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace streamlab {

struct Question {
  std::string id;  // The key of its answers in a study's file, such as "Q1".
  std::string text;
  std::string workload;  // May be empty.
};

// Sorted by id, with Q9 before Q10.
absl::StatusOr<std::vector<Question>> ReadQuestions();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_QUESTIONS_H_
