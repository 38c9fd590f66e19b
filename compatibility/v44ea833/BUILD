sh_test(
    name = "stored_files_test",
    srcs = ["stored_files_test.sh"],
    data = glob([
        "medians/*",
        "papers/*",
        "run/**",
        "workloads/*",
    ]) + [
        "//analysis",
        "//experiments",
    ],
    tags = ["no_asan"],
)
