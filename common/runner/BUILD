load("//common/testing:defs.bzl", "unit_test")

genrule(
    name = "build_info",
    outs = ["build_info.txt"],
    cmd = """(sed -n 's/^STABLE_COMMIT/commit/p; s/^STABLE_DIRTY/dirty/p' bazel-out/stable-status.txt
              echo build_mode $(COMPILATION_MODE)) >$@""",
    stamp = True,
)

cc_library(
    name = "runner",
    srcs = [
        "benchmark_report.cc",
        "campaign.cc",
        "card_lock.cc",
        "experiment_process.cc",
        "peers.cc",
        "provenance.cc",
        "run_folder.cc",
        "runner.cc",
        "summary.cc",
        "suspension.cc",
        "unused_flags.cc",
        "work_list.cc",
    ],
    hdrs = [
        "benchmark_report.h",
        "campaign.h",
        "card_lock.h",
        "experiment_process.h",
        "peers.h",
        "provenance.h",
        "run_folder.h",
        "runner.h",
        "summary.h",
        "suspension.h",
        "unused_flags.h",
        "work_list.h",
    ],
    data = [
        "streamlab_peer.py",
        ":build_info",
    ],
    deps = [
        "//common/base",
        "//common/harness:options",
        "//common/results",
        "//common/results:papers",
        "//common/workers",
        "//third_party:abseil",
        "//third_party:re2",
    ],
)

# Runs whichever experiments are among its binary's data.
cc_library(
    name = "main",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":runner"],
)

cc_binary(
    name = "faulty.studies",
    testonly = True,
    srcs = ["faulty_studies.cc"],
    deps = [
        "//common/harness",
        "//common/harness:main",
    ],
)

unit_test(
    name = "runner_test",
    data = [":faulty.studies"],
    deps = [":runner"],
)

unit_test(
    name = "provenance_test",
    deps = [":runner"],
)

unit_test(
    name = "peers_test",
    deps = [":runner"],
)

unit_test(
    name = "run_folder_test",
    data = [":faulty.studies"],
    deps = [":runner"],
)

unit_test(
    name = "card_lock_test",
    deps = [":runner"],
)
