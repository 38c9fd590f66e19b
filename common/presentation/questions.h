// The questions that the report opens with, from each questions.toml.

#ifndef STREAMLAB_COMMON_PRESENTATION_QUESTIONS_H_
#define STREAMLAB_COMMON_PRESENTATION_QUESTIONS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace streamlab {

struct Question {
  std::string id;  // The key of its answers in a study's file, such as "Q1".
  std::string text;
  std::string workload;  // May be empty.
  // The path in the workspace of a program that does the job. May be empty.
  std::string example;
  // What the reader finds in a study, by the study's title, "experiment/study".
  std::map<std::string, std::string> evidence;
};

// Sorted by id, with Q9 before Q10.
absl::StatusOr<std::vector<Question>> ReadQuestions();

// Returns the lines of the question's example that lie between a line
// "# [key lines]" and a line "# [end]", less their common indent. An empty line
// parts several such stretches. It is an error if there are none.
absl::StatusOr<std::vector<std::string>> ReadKeyLines(const Question& question);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_QUESTIONS_H_
