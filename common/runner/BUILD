load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "UNTIMED", "library")

genrule(
    name = "build_info",
    outs = ["build_info.txt"],
    cmd = """(sed -n 's/^STABLE_COMMIT/commit/p; s/^STABLE_DIRTY/dirty/p' bazel-out/stable-status.txt
              echo build_mode $(COMPILATION_MODE)) >$@""",
    stamp = True,
)

library(
    name = "runner",
    copts = UNTIMED,
    data = [
        "streamlab_job.py",
        "streamlab_peer.py",
        "streamlab_script.py",
        "streamlab_values.py",
        "streamlab_worker.py",
        ":build_info",
    ],
    exclude = [
        "faulty_studies",
        "peer_studies",
    ],
    files = ["**/*"],
    visibility = ["//tools:__pkg__"],
    deps = [
        "//common/base",
        "//common/harness:protocol",
        "//common/presentation",
        "//common/results",
        "//common/workers",
        "//third_party:abseil",
        "//third_party:benchmark",
        "//third_party:re2",
    ],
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

cc_binary(
    name = "peers.studies",
    testonly = True,
    srcs = ["peer_studies.cc"],
    data = ["testdata/peers/torch/torch_peer.py"],
    deps = [
        "//common/harness",
        "//common/harness:main",
    ],
)

unit_test(
    name = "peers_test",
    srcs = ["peers_test.cc"],
    data = [
        ":peers.studies",
        "//third_party:python",
    ],
    deps = [":runner"],
)

# A program each, since they change the environment and adopt orphans.
[unit_test(
    name = file.split("/")[-1].removesuffix(".cc"),
    srcs = [file],
    data = [":faulty.studies"],
    deps = [":runner"],
) for file in glob(
    ["**/*_test.cc"],
    exclude = ["peers_test.cc"],
)]
