"""The blocks and commands that these tests do not run, each with the reason."""

NOT_CODE = "a diagram, a formula or a message"
KOTLIN = "`./dev check android` compiles it: Kotlin's compiler is a long download and slow to start"
PRINTED = "tests/passes/manual_test.cpp compares it with what the compiler makes"

# By page, and a part of the block.
BLOCKS = {
    ("README.md", "fun personalize"): KOTLIN,
    ("README.md", "fun tuneAndChat"): KOTLIN,
    ("README.md", "fun federate"): KOTLIN,
    ("android.md", "fun train"): KOTLIN,
    ("android.md", "noCompress"): "Gradle needs the Android SDK",
    ("architecture.md", "| formats"): NOT_CODE,
    ("architecture.md", "saturate(%3"): PRINTED,
    ("architecture.md", "%4 = maximum(%3, 0)"): PRINTED,
    ("architecture.md", "strided(%1)"): PRINTED,
    ("architecture.md", "-- commit"): PRINTED,
    ("checkpoints.md", "h = h xor"): "api/test_checkpoints.py computes this formula",
    ("formats.md", "this is a TorchScript model"): NOT_CODE,
    ("formats.md", "the exported graph holds only"): NOT_CODE,
    ("memory.md", "this call needs at least"): NOT_CODE,
    ("quantization.md", "prepare_pt2e"): "it needs a quantiser; quantization/ tests files made so",
}

# By a pattern for the command's start. The files and options that these name must still exist.
COMMANDS = {
    r"\./dev (demo|test|lint|check|dist)\b": "CI runs it, or it would run these tests again",
    r"\./dev aar|gradle ": "it needs the NDK or the Android SDK",
    r"\./dev publish ": "`./dev check packages` runs it",
    r"\./dev bench|.*\bbenchmarks/": "a benchmark",
    r"\./dev run python examples/federated/": "`./dev check federated` runs its short form",
    r"\./dev run python examples/": "it downloads a model, or writes into the source tree",
    r"PYTHONPATH=tests/python ": "the full length of what other tests run a part of",
    r"sudo |pip install ": "it changes the machine",
    r"cmake ": "a whole further build; `./dev check packages` installs one",
}
