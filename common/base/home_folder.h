#ifndef STREAMLAB_COMMON_BASE_HOME_FOLDER_H_
#define STREAMLAB_COMMON_BASE_HOME_FOLDER_H_

#include <string>
#include <string_view>

namespace streamlab {

// Returns `text` with "~" in place of each home folder that starts a path.
// People share results and pages, and a home folder gives away a user's name.
//
// A home folder is $HOME, or one of the usual places on any machine, since a
// trace may come from another: /home/NAME, /Users/NAME, /root or C:\Users\NAME.
std::string ShortenHomeFolders(std::string_view text);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_BASE_HOME_FOLDER_H_
