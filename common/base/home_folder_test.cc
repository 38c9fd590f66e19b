#include "common/base/home_folder.h"

#include <cstdlib>

#include "gtest/gtest.h"

namespace streamlab {
namespace {

TEST(HomeFolderTest, ShortensTheUsersOwnWhereverItIs) {
  setenv("HOME", "/nfs/people/kim/", 1);
  EXPECT_EQ(ShortenHomeFolders(
                "File \"/nfs/people/kim/a.py\", line 3, in /nfs/people/kim"),
            "File \"~/a.py\", line 3, in ~");
  EXPECT_EQ(ShortenHomeFolders("/nfs/people/kimber/a.py"),
            "/nfs/people/kimber/a.py");
}

TEST(HomeFolderTest, ShortensThoseOfOtherMachines) {
  setenv("HOME", "/", 1);
  EXPECT_EQ(ShortenHomeFolders("/home/é.b/x.py(3): f, /Users/c/y, /root/z"),
            "~/x.py(3): f, ~/y, ~/z");
  EXPECT_EQ(ShortenHomeFolders("file:///home/a/x"), "file://~/x");
  EXPECT_EQ(ShortenHomeFolders(R"(C:\Users\A B\x.py)"), R"(~\x.py)");
}

TEST(HomeFolderTest, LeavesOtherPathsAlone) {
  setenv("HOME", "/", 1);
  for (const char* text :
       {"", "/", "/home/", "/rootfs/a", "site/home/page.py", "/usr/lib/a.so"}) {
    EXPECT_EQ(ShortenHomeFolders(text), text);
  }
}

}  // namespace
}  // namespace streamlab
