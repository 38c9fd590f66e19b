#ifndef STREAMLAB_COMMON_BASE_SHORT_PATHS_H_
#define STREAMLAB_COMMON_BASE_SHORT_PATHS_H_

#include <string>
#include <string_view>

namespace streamlab {

// Returns `text` with "~" in place of each home folder that starts a path, and
// with the paths of installed Python packages cut to start at "site-packages".
// People share results and pages, and a home folder or an environment's folder
// may give away a user's name.
//
// A home folder is $HOME, or one of the usual places on any machine, since a
// trace may come from another: /home/NAME, /Users/NAME, /root or C:\Users\NAME.
std::string ShortenPaths(std::string_view text);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_BASE_SHORT_PATHS_H_
