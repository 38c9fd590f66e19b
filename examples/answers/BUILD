# The report shows the lines of each from "# [key lines]" to "# [end]".
filegroup(
    name = "answers",
    srcs = glob(["*.py"]),
    visibility = [
        "//:__pkg__",
        "//analysis:__pkg__",
    ],
)
