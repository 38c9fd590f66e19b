#include "common/base/short_paths.h"

#include <cstdlib>

#include "gtest/gtest.h"

namespace streamlab {
namespace {

TEST(ShortPathsTest, ShortensTheUsersOwnWhereverItIs) {
  setenv("HOME", "/nfs/people/kim/", 1);
  EXPECT_EQ(
      ShortenPaths("File \"/nfs/people/kim/a.py\", line 3, in /nfs/people/kim"),
      "File \"~/a.py\", line 3, in ~");
  EXPECT_EQ(ShortenPaths("/nfs/people/kimber/a.py"), "/nfs/people/kimber/a.py");
}

TEST(ShortPathsTest, ShortensThoseOfOtherMachines) {
  setenv("HOME", "/", 1);
  EXPECT_EQ(ShortenPaths("/home/é.b/x.py(3): f, /Users/c/y, /root/z"),
            "~/x.py(3): f, ~/y, ~/z");
  EXPECT_EQ(ShortenPaths("file:///home/a/x"), "file://~/x");
  EXPECT_EQ(ShortenPaths(R"(C:\Users\A B\x.py)"), R"(~\x.py)");
}

TEST(ShortPathsTest, CutsAnEnvironmentWhereverItIs) {
  EXPECT_EQ(ShortenPaths("/scratch/kim/env/lib/site-packages/a/b.py:3 `x / y`"),
            "site-packages/a/b.py:3 `x / y`");
  EXPECT_EQ(ShortenPaths("in /srv/a.py, \"/home/kim/dist-packages/c.py\""),
            "in /srv/a.py, \"dist-packages/c.py\"");
}

TEST(ShortPathsTest, CutsAnEnvironmentWhoseFoldersHaveSpacesOrBrackets) {
  EXPECT_EQ(ShortenPaths("at /mnt/Kim Lee/env (old)/[2]/site-packages/a.py:3"),
            "at site-packages/a.py:3");
  EXPECT_EQ(ShortenPaths("/srv/a.py(3) calls /e/site-packages/b.py"),
            "/srv/a.py(3) calls site-packages/b.py");
  EXPECT_EQ(ShortenPaths("f(/srv/a.py) g(/e/site-packages/b.py)"),
            "f(/srv/a.py) g(site-packages/b.py)");
}

TEST(ShortPathsTest, LeavesOtherPathsAlone) {
  setenv("HOME", "/", 1);
  for (const char* text :
       {"", "/", "/home/", "/rootfs/a", "site/home/page.py", "/usr/lib/a.so",
        "env/site-packages/a.py", "~/env/site-packages/a.py"}) {
    EXPECT_EQ(ShortenPaths(text), text);
  }
}

}  // namespace
}  // namespace streamlab
