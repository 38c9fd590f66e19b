load("//common/testing:defs.bzl", "unit_test")

cc_library(
    name = "base",
    srcs = [
        "data_files.cc",
        "files.cc",
        "format.cc",
        "host_memory.cc",
        "parallel.cc",
        "python.cc",
        "resource_limits.cc",
        "temporary_folder.cc",
    ],
    hdrs = [
        "clock.h",
        "data_files.h",
        "exec_arguments.h",
        "files.h",
        "format.h",
        "host_memory.h",
        "parallel.h",
        "python.h",
        "resource_limits.h",
        "status_macros.h",
        "temporary_folder.h",
    ],
    visibility = ["//common:everyone"],
    deps = [
        "//third_party:abseil",
        "//third_party:iconv",
    ],
)

cc_library(
    name = "toml_table",
    srcs = ["toml_table.cc"],
    hdrs = ["toml_table.h"],
    visibility = ["//common:everyone"],
    deps = [
        ":base",
        "//third_party:abseil",
        "//third_party:toml",
    ],
)

unit_test(
    name = "toml_table_test",
    deps = [":toml_table"],
)

unit_test(
    name = "base_test",
    srcs = glob(
        ["*_test.cc"],
        exclude = ["toml_table_test.cc"],
    ),
    deps = [":base"],
)
